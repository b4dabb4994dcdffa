/* The Agent Skills specification's rules for the front matter. */
#include "hutch/base/memory.h"
#include "hutch/data/fields.h"
#include "reading.h"

#include <string.h>

static const struct rule {
    const char *key;
    size_t max_characters; /* 0 for no bound. */
    bool required;
    bool is_map;
} rules[] = {
    {"name", SKILL_MAX_NAME_BYTES, true},
    {"description", 1024, true},
    {"license"},
    {"allowed-tools"},
    {"compatibility", 500},
    {"metadata", .is_map = true},
};

/* The specification's own validator reads every single value as text, numbers too. */
static bool is_text(const json_t *value)
{
    return !json_is_array(value) && !json_is_object(value);
}

static bool is_map_of_text(json_t *map)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (map, key, value)
        if (!is_text(value))
            return false;
    return json_is_object(map);
}

/* Space at the end, which a block scalar leaves, does not count. */
static size_t count_characters(const char *text)
{
    size_t count = 0;
    size_t counted = 0;
    for (; *text; text++) {
        count += (*text & 0xc0) != 0x80;
        counted = strchr(" \t\n", *text) ? counted : count;
    }
    return counted;
}

static void check_field(const struct skill_reading *reading, const struct rule *rule)
{
    json_t *value = fields_get(reading->document->front_matter, rule->key);
    size_t line = skill_front_matter_line(reading, rule->key);
    size_t count = json_is_string(value) ? count_characters(json_string_value(value)) : 0;
    if (value && !(rule->is_map ? is_map_of_text(value) : is_text(value)))
        skill_note_error(reading, line, "\"%s\" must be %s", rule->key,
                         rule->is_map ? "a map of strings" : "text, not a list or a map");
    else if (rule->required && !count)
        skill_note_error(reading, line, "\"%s\" is missing or empty", rule->key);
    else if (rule->max_characters && count > rule->max_characters)
        skill_note_error(reading, line, "\"%s\" has %zu characters, and may have %zu", rule->key,
                         count, rule->max_characters);
}

static void check_name(const struct skill_reading *reading, const char *name)
{
    const char *directory = reading->source->directory;
    size_t line = skill_front_matter_line(reading, "name");
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] || name[0] == '-' ||
        name[strlen(name) - 1] == '-' || strstr(name, "--"))
        skill_note_error(reading, line,
                         "the name \"%.80s\" must be lower-case letters and digits, with single "
                         "hyphens between them",
                         name);
    if (directory && strcmp(name, directory) != 0)
        skill_note_error(reading, line,
                         "the name \"%.80s\" differs from the directory's, \"%.80s\"", name,
                         directory);
}

static bool is_known(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(key, rules[i].key) == 0)
            return true;
    return false;
}

void skill_rules_check(const struct skill_reading *reading)
{
    enum { MAX_NAMED_KEYS = 32 };
    json_t *front_matter = reading->document->front_matter;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        check_field(reading, &rules[i]);
    const char *name = json_string_value(json_object_get(front_matter, "name"));
    if (name && *name)
        check_name(reading, name);
    const char *key = NULL;
    const json_t *value = NULL;
    int named = 0;
    json_object_foreach (front_matter, key, value)
        if (!is_known(key) && named++ < MAX_NAMED_KEYS)
            skill_note_error(reading, skill_front_matter_line(reading, key),
                             "the key \"%.80s\" is not in the specification; put it under "
                             "\"metadata\"",
                             key);
}
