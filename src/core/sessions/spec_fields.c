/* What a request may say of a session. */
#include "spec.h"

#include "hutch/base/memory.h"
#include "hutch/core/rules.h"
#include "hutch/core/session.h"
#include "hutch/wire/layout.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_LABELS = 64,
    MAX_VARIABLES = 1000,
    MAX_VARIABLE_BYTES = 120 * 1024,
    MAX_ENV_BYTES = 256 * 1024,
    MAX_TIMER_S = 10 * 365 * 86400,
};

const char *spec_name_rule(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == text || !strchr("._-", *at)))
            return "must be letters, digits, \".\", \"_\" and \"-\", and start with a letter or "
                   "digit";
    return id_matches(text, SESSION_ID_PREFIX) || id_matches(text, SNAPSHOT_ID_PREFIX)
               ? "must not have the form of an id"
               : NULL;
}

static const char *key_rule(const char *text)
{
    return strchr(text, '=') ? "must not contain \"=\"" : NULL;
}

const char *const spec_on_idle_names[] = {"stop", "end", "pause", NULL};

static const struct field map_key = {NULL, FIELD_STRING, .min = 1, .max = 256, .rule = key_rule};
static const struct field label_value = {NULL, FIELD_STRING, .max = 1024};
static const struct field variable_value = {NULL, FIELD_STRING, .max = MAX_VARIABLE_BYTES};
static const struct field any_name = {NULL, FIELD_STRING, .min = 1, .max = 1024};

static const struct field changeable_limit_fields[] = {
    {"memory_mb", FIELD_INTEGER, .min = LIMIT_MIN_MEMORY_MB, .max = LIMIT_MAX_MEMORY_MB},
    {"cpus", FIELD_NUMBER, .min = LIMIT_MIN_MILLICPUS / 1000.0,
     .max = LIMIT_MAX_MILLICPUS / 1000.0},
    {"pids", FIELD_INTEGER, .min = LIMIT_MIN_PIDS, .max = LIMIT_MAX_PIDS},
    {0},
};

static const struct field limit_fields[] = {
    {"", FIELD_INCLUDE, .members = changeable_limit_fields},
    {"disk_mb", FIELD_INTEGER, .min = LIMIT_MIN_DISK_MB, .max = LIMIT_MAX_DISK_MB},
    {0},
};

const struct field spec_network_fields[] = {
    {"allow", FIELD_ARRAY, .max = RULES_MAX, .item = &rules_item_field},
    {0},
};

static const struct field env_fields[] = {
    {"env", FIELD_MAP, .max = MAX_VARIABLES, .key = &map_key, .item = &variable_value},
    {0},
};

const struct field spec_identity_fields[] = {
    {"", FIELD_INCLUDE, .members = env_fields},
    {"user", FIELD_STRING, .min = 1, .max = 63},
    {0},
};

const struct field spec_label_fields[] = {
    {"labels", FIELD_MAP, .max = MAX_LABELS, .key = &map_key, .item = &label_value},
    {0},
};

static const struct field timer_fields[] = {
    {"idle_timeout_s", FIELD_INTEGER, .min = 0, .max = MAX_TIMER_S},
    {"lifetime_s", FIELD_INTEGER, .min = 0, .max = MAX_TIMER_S},
    {"keep_stopped_s", FIELD_INTEGER, .min = 0, .max = MAX_TIMER_S},
    {0},
};

static const struct field changeable_fields[] = {
    {"", FIELD_INCLUDE, .members = spec_label_fields},
    {"", FIELD_INCLUDE, .members = timer_fields},
    {0},
};

static const struct field max_fields[] = {
    {"network", FIELD_OBJECT, .members = spec_network_fields},
    {"limits", FIELD_OBJECT, .members = limit_fields},
    {"", FIELD_INCLUDE, .members = timer_fields},
    {0},
};

static const struct field starting_fields[] = {
    {"", FIELD_INCLUDE, .members = changeable_fields},
    {"", FIELD_INCLUDE, .members = spec_identity_fields},
    {"workdir", FIELD_STRING, .min = 1, .max = PATH_MAX - 1, .rule = fields_absolute_rule},
    {"on_idle", FIELD_CHOICE, .choices = spec_on_idle_names},
    {"limits", FIELD_OBJECT, .members = limit_fields},
    {0},
};

const struct field spec_default_fields[] = {
    {"", FIELD_INCLUDE, .members = starting_fields},
    {"grace_ms", FIELD_INTEGER, .min = 0, .max = SESSION_MAX_GRACE_MS},
    {"allow_root", FIELD_BOOLEAN},
    {"max", FIELD_OBJECT, .members = max_fields},
    {0},
};

static const struct field equipment_fields[] = {
    {"image", FIELD_STRING, .min = 1, .max = 1024},
    {"skills", FIELD_ARRAY, .max = VIEW_MAX_SKILLS, .item = &any_name},
    {"network", FIELD_OBJECT, .members = spec_network_fields},
    {"credentials", FIELD_ARRAY, .item = &any_name},
    {"volume", FIELD_STRING, .min = 1, .max = SPEC_MAX_NAME_BYTES, .rule = spec_name_rule},
    {"snapshot", FIELD_STRING, .min = 1, .max = SPEC_MAX_NAME_BYTES},
    {0},
};

const struct field spec_template_fields[] = {
    {"", FIELD_INCLUDE, .members = equipment_fields},
    {"", FIELD_INCLUDE, .members = spec_default_fields},
    {0},
};

const struct field session_create_fields[] = {
    {"template", FIELD_STRING, .min = 1, .max = SPEC_MAX_NAME_BYTES},
    {"name", FIELD_STRING, .min = 1, .max = SPEC_MAX_NAME_BYTES, .rule = spec_name_rule},
    {"", FIELD_INCLUDE, .members = equipment_fields},
    {"", FIELD_INCLUDE, .members = starting_fields},
    {0},
};

const struct field session_patch_fields[] = {
    {"", FIELD_INCLUDE, .members = changeable_fields},
    {"", FIELD_INCLUDE, .members = env_fields},
    {"on_idle", FIELD_CHOICE, .choices = spec_on_idle_names},
    {"network", FIELD_OBJECT, .members = spec_network_fields},
    {"limits", FIELD_OBJECT, .members = limit_fields},
    {0},
};

/* A timer of 0 is never, which is more than any other. No limit can be 0. */
bool spec_is_past(const json_t *value, const json_t *most)
{
    double asked = json_number_value(value);
    double allowed = json_number_value(most);
    return json_is_number(value) && allowed > 0 && (asked > allowed || asked <= 0);
}

static int check_ceilings(const json_t *max, const json_t *request, const char *prefix,
                          const char *template, struct error *err)
{
    const char *name = NULL;
    const json_t *most = NULL;
    json_object_foreach ((json_t *)max, name, most)
        if (spec_is_past(fields_get(request, name), most))
            return error_refuse(err, ERROR_FORBIDDEN,
                                "the template \"%s\" allows a \"%s%s\" of at most %.10g%s",
                                template, prefix, name, json_number_value(most),
                                fields_number(request, name, 0) > 0 ? "" : ", and 0 means never");
    return 0;
}

int spec_check_max(const struct session_spec *spec, const json_t *request, struct error *err)
{
    int rc = check_ceilings(fields_get(spec->max, "limits"), fields_get(request, "limits"),
                            "limits.", spec->template, err);
    return rc < 0 ? rc : check_ceilings(spec->max, request, "", spec->template, err);
}

int spec_check_size(const struct session_spec *spec, struct error *err)
{
    size_t bytes = 0;
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (spec->env, name, value)
        bytes += strlen(name) + json_string_length(value) + 2;
    if (bytes > MAX_ENV_BYTES || json_object_size(spec->env) > MAX_VARIABLES)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a session's \"env\" is at most %d variables and %d bytes",
                            MAX_VARIABLES, MAX_ENV_BYTES);
    if (json_object_size(spec->labels) > MAX_LABELS)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a session has at most %d \"labels\"",
                            MAX_LABELS);
    return 0;
}
