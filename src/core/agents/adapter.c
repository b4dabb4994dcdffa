#include "adapter.h"

#include "../sessions/spec.h"
#include "hutch/base/buffer.h"

#include <ctype.h>
#include <string.h>

enum { MAX_ITEMS = 64, MAX_PATHS = 8, MAX_TEXT_BYTES = 8192, MAX_NAME_BYTES = 64 };

const struct adapter_option adapter_options[] = {
    {"model", "model"},
    {"max_turns", "max_turns"},
    {"conversation_id", "resume"},
    {0},
};

const char *const adapter_count_names[] = {"input_tokens", "cached_input_tokens", "output_tokens",
                                           NULL};

const char *adapter_word_rule(const char *text)
{
    bool fits = isalnum((unsigned char)*text);
    for (const char *at = text; *at && fits; at++)
        fits = isalnum((unsigned char)*at) || strchr("._-/:@+[]", *at);
    return fits ? NULL : "must start with a letter or a digit, and have only those and ._-/:@+[]";
}

static const char *path_rule(const char *text)
{
    return *text == '.' || text[strlen(text) - 1] == '.' || strstr(text, "..")
               ? "must be keys or indexes with a dot between them, like item.text"
               : NULL;
}

static const char *variable_rule(const char *text)
{
    return strchr(text, '=') ? "must not contain \"=\"" : NULL;
}

#define PATH FIELD_STRING, .min = 1, .max = 256, .rule = path_rule
#define PATHS FIELD_ARRAY, .min = 1, .max = MAX_PATHS, .item = &path
#define ARGUMENTS FIELD_ARRAY, .min = 1, .max = MAX_ITEMS, .item = &any_text
#define VARIABLES FIELD_MAP, .max = MAX_ITEMS, .key = &variable, .item = &any_text

static const struct field path = {NULL, PATH};
static const struct field any_text = {NULL, FIELD_STRING, .max = MAX_TEXT_BYTES};
static const struct field any_value = {NULL, FIELD_ANY};
static const struct field variable = {NULL, FIELD_STRING, .min = 1, .max = 128,
                                      .rule = variable_rule};

static const struct field finding_fields[] = {
    {"conversation_id", PATH},
    {"message", PATH},
    {"text", PATH},
    {"tool", PATH},
    {"notice", PATH},
    {"failure", PATHS},
    {"input_tokens", PATHS},
    {"cached_input_tokens", PATHS},
    {"output_tokens", PATHS},
    {"next_turn", FIELD_BOOLEAN},
    {"out_of_turns", FIELD_BOOLEAN},
    {0},
};

static const struct field rule_fields[] = {
    {"when", FIELD_MAP, .max = MAX_PATHS, .key = &path, .item = &any_value},
    {"each", PATH},
    {"where", FIELD_MAP, .max = MAX_PATHS, .key = &path, .item = &any_value},
    {"detail", PATHS},
    {"", FIELD_INCLUDE, .members = finding_fields},
    {0},
};

static const struct field upstream_fields[] = {
    {"name", FIELD_STRING, true, .min = 1, .max = MAX_NAME_BYTES},
    {"env", VARIABLES},
    {0},
};

static const struct field rule_item = {NULL, FIELD_OBJECT, .members = rule_fields};
static const struct field upstream_item = {NULL, FIELD_OBJECT, .members = upstream_fields};
static const char *const scopes[] = {"call", "conversation", NULL};

const struct field agent_adapter_fields[] = {
    {"extends", FIELD_STRING, .min = 1, .max = MAX_NAME_BYTES},
    {"description", FIELD_STRING, .max = 200},
    {"install", FIELD_STRING, .max = 200},
    {"upstreams", FIELD_ARRAY, .min = 1, .max = MAX_PATHS, .item = &upstream_item},
    {"command", ARGUMENTS},
    {"model", ARGUMENTS},
    {"max_turns", ARGUMENTS},
    {"resume", ARGUMENTS},
    {"keeps_id", FIELD_BOOLEAN},
    {"env", VARIABLES},
    {"task_prefix", FIELD_STRING, .max = MAX_TEXT_BYTES},
    {"usage_scope", FIELD_CHOICE, .choices = scopes},
    {"lines", FIELD_ARRAY, .min = 1, .max = MAX_ITEMS, .item = &rule_item},
    {0},
};

static const struct field adapter_item = {NULL, FIELD_OBJECT, .members = agent_adapter_fields};

const struct field agent_name_field = {NULL, FIELD_STRING, .min = 1, .max = MAX_NAME_BYTES,
                                       .rule = spec_name_rule};

const struct field agent_config_fields[] = {
    {"agents", FIELD_MAP, .max = AGENT_MAX_ADAPTERS, .key = &agent_name_field,
     .item = &adapter_item},
    {0},
};

/* The next "{word}", but for a shell's "${word}". Braces around anything else are just text. */
static const char *find_placeholder(const char *text, size_t *size)
{
    for (const char *at = text; (at = strchr(at, '{')); at++) {
        size_t length = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_");
        if (length && at[length + 1] == '}' && (at == text || at[-1] != '$')) {
            *size = length + 2;
            return at;
        }
    }
    return NULL;
}

static bool is_named(const char *placeholder, size_t size, const char *name)
{
    return strlen(name) == size - 2 && memcmp(placeholder + 1, name, size - 2) == 0;
}

json_t *adapter_fill_in(const char *text, const char *name, const char *value)
{
    auto_buffer struct buffer out = {0};
    size_t size = 0;
    for (const char *at; (at = find_placeholder(text, &size)); text = at + size) {
        bool matches = is_named(at, size, name);
        buffer_append(&out, text, (size_t)(at - text) + (matches ? 0 : size));
        buffer_append_text(&out, matches ? value : "");
    }
    buffer_append_text(&out, text);
    return json_string(buffer_text(&out));
}

static bool says(const json_t *rule, const char *key)
{
    return fields_get(rule, key) && !json_is_false(fields_get(rule, key));
}

bool adapter_reads(const json_t *adapter, const char *key)
{
    const json_t *rules = fields_get(adapter, "lines");
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (says(json_array_get(rules, i), key))
            return true;
    return false;
}

/* Returns how often `name` stands in a string, or in the items of an array or a map. */
static int count_placeholders(json_t *value, const char *key, const char *name, struct error *err)
{
    int count = 0;
    size_t size = 0;
    const char *at = json_is_string(value) ? json_string_value(value) : "";
    for (; (at = find_placeholder(at, &size)); at += size, count++)
        if (!is_named(at, size, name))
            return error_refuse(err, ERROR_INVALID_ARGUMENT,
                                "\"%s\" has %.*s, and only {%s} is filled in there%s", key,
                                (int)size, at, name,
                                is_named(at, size, "task") ? ": the task is standard input" : "");
    void *member = json_object_iter(value);
    for (size_t i = 0; member || i < json_array_size(value); i++) {
        int rc = count_placeholders(
            member ? json_object_iter_value(member) : json_array_get(value, i), key, name, err);
        if (rc < 0)
            return rc;
        count += rc;
        member = json_object_iter_next(value, member);
    }
    return count;
}

static int check_placeholders(const json_t *adapter, struct error *err)
{
    static const char *const with_url[] = {"command", "env", "upstreams", NULL};
    for (const char *const *key = with_url; *key; key++) {
        int rc = count_placeholders(fields_get(adapter, *key), *key, "url", err);
        if (rc < 0)
            return rc;
    }
    for (const struct adapter_option *option = adapter_options; option->key; option++) {
        json_t *arguments = fields_get(adapter, option->key);
        int rc = count_placeholders(arguments, option->key, option->field, err);
        if (rc < 0)
            return rc;
        if (arguments && rc == 0)
            return error_refuse(err, ERROR_INVALID_ARGUMENT, "\"%s\" must have {%s} in it",
                                option->key, option->field);
    }
    return 0;
}

static const char *fault_of_rule(const json_t *rule)
{
    if (fields_get(rule, "where") && !fields_get(rule, "each"))
        return "has \"where\" without \"each\"";
    if (fields_get(rule, "detail") && !fields_get(rule, "tool"))
        return "has \"detail\" without \"tool\"";
    for (const struct field *field = finding_fields; field->name; field++)
        if (says(rule, field->name))
            return NULL;
    return "takes nothing from its lines";
}

int agent_check_adapter(const json_t *adapter, struct error *err)
{
    static const char *const required[] = {"command", "upstreams", "lines", NULL};
    for (const char *const *key = required; *key; key++)
        if (!fields_get(adapter, *key))
            return error_refuse(
                err, ERROR_INVALID_ARGUMENT,
                "\"%s\" is required, unless \"extends\" names an adapter that ships", *key);
    if (!json_string_length(json_array_get(fields_get(adapter, "command"), 0)))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "\"command\" must start with a program");
    const json_t *rules = fields_get(adapter, "lines");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *fault = fault_of_rule(json_array_get(rules, i));
        if (fault)
            return error_refuse(err, ERROR_INVALID_ARGUMENT, "\"lines[%zu]\" %s", i, fault);
    }
    if (!adapter_reads(adapter, "message") && !adapter_reads(adapter, "text"))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"lines\" needs a rule with \"message\" or \"text\"");
    if (fields_get(adapter, "resume") && !adapter_reads(adapter, "conversation_id"))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"resume\" needs a rule in \"lines\" with \"conversation_id\"");
    return check_placeholders(adapter, err);
}
