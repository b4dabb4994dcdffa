#include "config_templates.h"

#include "config_files.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/share.h"
#include "hutch/core/template.h"
#include "hutch/data/text.h"
#include "hutch/data/yaml.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct field directory = {NULL, FIELD_STRING, .max = PATH_MAX / 2.0,
                                       .rule = fields_absolute_rule};

const struct field config_template_fields[] = {
    {"template_dirs", FIELD_ARRAY, .max = 64, .item = &directory},
    {0},
};

/* A shell's completion ends a directory with a slash. */
static void trim_paths(json_t *mounts)
{
    const char *key = NULL;
    json_t *path = NULL;
    for (size_t i = 0; i < json_array_size(mounts); i++)
        json_object_foreach (json_array_get(mounts, i), key, path)
            if (json_string_value(path)[json_string_length(path) - 1] == '/')
                (void)json_string_setn(path, json_string_value(path), json_string_length(path) - 1);
}

static int load(const char *path, const char *name, json_t **fields, struct error *err)
{
    auto_buffer struct buffer text = {0};
    int rc = config_files_load(path, TEMPLATE_MAX_BYTES, &text, err);
    if (rc == 0)
        rc = yaml_load(path, buffer_text(&text), text.size, template_fields, fields, err);
    if (rc < 0)
        return rc;
    trim_paths(fields_get(*fields, "mounts"));
    rc = template_check(name, *fields, err);
    return rc < 0 ? error_wrap(err, rc, "%s", path) : 0;
}

static void add(json_t *config, const char *path, const char *name, const char *source)
{
    json_auto_t *fields = NULL;
    struct error err;
    bool broken = load(path, name, &fields, &err) < 0;
    if (broken)
        config_files_warn(config, "a template is broken: %s", err.message);
    json_t *entry = json_pack("{ss so so}", "source", source, "path", text_string(path),
                              broken ? "error" : "fields",
                              broken ? text_string(err.message) : json_incref(fields));
    (void)json_object_set_new(fields_get(config, TEMPLATE_FILES_KEY), name, entry);
}

/* Editors and package managers leave files whose names start with a dot or end otherwise. */
static int is_template(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot &&
           (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0);
}

static int add_all(json_t *config, const char *path, const char *source, struct error *err)
{
    auto_free struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_template, alphasort);
    if (count < 0)
        return error_set(err, -errno, "read the templates in %s", path);
    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        auto_free char *file = memory_format("%s/%s", path, entry->d_name);
        *strrchr(entry->d_name, '.') = '\0';
        add(config, file, entry->d_name, source);
    }
    return 0;
}

int config_templates_read(json_t *config, const char *path, struct error *err)
{
    (void)json_object_set_new(config, TEMPLATE_FILES_KEY, json_object());
    auto_free char *shipped = share_directory("templates");
    auto_free char *beside = config_files_beside(path, "templates");
    const json_t *named = fields_get(config, "template_dirs");
    int rc = shipped ? add_all(config, shipped, "shipped", err) : 0;
    if (rc == 0 && !named && access(beside, F_OK) == 0)
        rc = add_all(config, beside, "file", err);
    for (size_t i = 0; i < json_array_size(named) && rc == 0; i++)
        rc = add_all(config, json_string_value(json_array_get(named, i)), "file", err);
    return rc;
}

void config_templates_list_mounts(const json_t *config, struct buffer *list)
{
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach (fields_get(config, TEMPLATE_FILES_KEY), name, entry) {
        const json_t *mounts = fields_get(fields_get(entry, "fields"), "mounts");
        for (size_t i = 0; i < json_array_size(mounts); i++) {
            const char *source = fields_string(json_array_get(mounts, i), "source", "");
            buffer_append(list, source, strlen(source) + 1);
        }
    }
}
