/* What a template may say. */
#include "hutch/base/memory.h"
#include "templates.h"

#include <string.h>

static bool is_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

static const char *source_rule(const char *text)
{
    if (!launch_path_is_plain(text))
        return "must be an absolute path other than /, with no \".\", \"..\" or \"/\" at its end";
    return is_within(text, "/proc") || is_within(text, "/sys") || is_within(text, "/dev")
               ? "must not be in /proc, /sys or /dev"
               : NULL;
}

static const char *target_rule(const char *text)
{
    static const char *const reserved[] = {VIEW_SKILLS_PATH, "/mnt/user-data"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (is_within(text, reserved[i]) || is_within(reserved[i], text))
            return "must not cover or be in " VIEW_SKILLS_PATH " or /mnt/user-data";
    return source_rule(text);
}

static const struct field mount_fields[] = {
    {"source", FIELD_STRING, true, .max = VIEW_MAX_PATH_BYTES, .rule = source_rule},
    {"target", FIELD_STRING, true, .max = VIEW_MAX_PATH_BYTES, .rule = target_rule},
    {0},
};

static const struct field mount = {NULL, FIELD_OBJECT, .members = mount_fields};

const struct field template_fields[] = {
    {"description", FIELD_STRING, .max = 1024},
    {"", FIELD_INCLUDE, .members = spec_template_fields},
    {"mounts", FIELD_ARRAY, .max = VIEW_MAX_MOUNTS, .item = &mount},
    {0},
};

static int check_mounts(const json_t *mounts, struct error *err)
{
    for (size_t later = 0; later < json_array_size(mounts); later++) {
        const char *target = fields_string(json_array_get(mounts, later), "target", "");
        for (size_t i = 0; i < later; i++)
            if (is_within(fields_string(json_array_get(mounts, i), "target", ""), target))
                return error_refuse(err, ERROR_INVALID_ARGUMENT,
                                    "\"mounts[%zu]\" would hide \"mounts[%zu]\"", later, i);
    }
    return 0;
}

int template_check(const char *name, const json_t *fields, struct error *err)
{
    const char *fault = !*name || strlen(name) > SPEC_MAX_NAME_BYTES ? "must be 1 to 128 bytes"
                                                                     : spec_name_rule(name);
    if (fault)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a template's name %s", fault);
    auto_spec struct session_spec spec = spec_make(NULL, fields);
    int rc = spec_check_request(fields, err);
    if (rc == 0)
        rc = spec_check_size(&spec, err);
    free(spec.template);
    spec.template = memory_strdup(name);
    if (rc == 0 && (rc = spec_check_max(&spec, fields, err)) < 0)
        err->code = ERROR_INVALID_ARGUMENT;
    return rc < 0 ? rc : check_mounts(spec.mounts, err);
}
