/* A table with every type of field, for the tests of the checker and of YAML. */
#pragma once

#include "cases.h"
#include "hutch/data/fields.h"

#include <string.h>

static inline const char *sample_path_rule(const char *text)
{
    return text[0] == '/' ? NULL : "must be an absolute path";
}

static inline const char *sample_key_rule(const char *text)
{
    return strchr(text, '=') ? "must not contain \"=\"" : NULL;
}

static const char *const sample_choices[] = {"stop", "pause", "end", NULL};
static const struct field sample_word = {.type = FIELD_STRING};
static const struct field sample_key = {.type = FIELD_STRING, .min = 1, .rule = sample_key_rule};
static const struct field sample_port = {.type = FIELD_INTEGER, .min = 1, .max = 65535};

static const struct field sample_limits[] = {
    {.name = "memory_mb", .type = FIELD_INTEGER, .min = 16, .max = 1048576},
    {.name = "cpus", .type = FIELD_NUMBER, .min = 0.01, .max = 64},
    {0},
};

static const struct field sample_file_members[] = {
    {.name = "path", .type = FIELD_STRING, .required = true, .rule = sample_path_rule},
    {.name = "content", .type = FIELD_BYTES},
    {0},
};

static const struct field sample_file = {.type = FIELD_OBJECT, .members = sample_file_members};

static const struct field sample_included[] = {
    {.name = "timeout_ms", .type = FIELD_INTEGER},
    {.name = "stream", .type = FIELD_BOOLEAN},
    {0},
};

static const struct field sample_fields[] = {
    {.name = "name", .type = FIELD_STRING, .min = 2, .max = 8},
    {.type = FIELD_INCLUDE, .members = sample_included},
    {.name = "on_idle", .type = FIELD_CHOICE, .choices = sample_choices},
    {.name = "limits", .type = FIELD_OBJECT, .members = sample_limits},
    {.name = "argv", .type = FIELD_ARRAY, .min = 1, .max = 3, .item = &sample_word},
    {.name = "ports", .type = FIELD_ARRAY, .item = &sample_port},
    {.name = "files", .type = FIELD_ARRAY, .item = &sample_file},
    {.name = "env", .type = FIELD_MAP, .max = 2, .key = &sample_key, .item = &sample_word},
    {0},
};

/* JSON in which ' stands for ", to keep the cases readable. */
static inline json_t *sample_json(const char *text)
{
    auto_free char *copy = memory_strdup(text);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *value = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static inline void assert_json(const json_t *value, const char *expected)
{
    json_auto_t *wanted = sample_json(expected);
    auto_free char *got_text = json_dumps(value, JSON_SORT_KEYS);
    auto_free char *wanted_text = json_dumps(wanted, JSON_SORT_KEYS);
    assert_string_equal(got_text, wanted_text);
}
