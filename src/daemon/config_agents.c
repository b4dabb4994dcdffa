#include "config_agents.h"

#include "config_files.h"
#include "hutch/base/memory.h"
#include "hutch/base/share.h"
#include "hutch/core/agent.h"
#include "hutch/core/template.h"
#include "hutch/data/yaml.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

enum { MAX_FILE_BYTES = 64 * 1024 };

static int is_adapter(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, ".yaml") == 0;
}

static int add_file(json_t *shipped, const char *directory, char *file_name, struct error *err)
{
    auto_free char *path = memory_format("%s/%s", directory, file_name);
    auto_buffer struct buffer text = {0};
    json_auto_t *adapter = NULL;
    int rc = config_files_load(path, MAX_FILE_BYTES, &text, err);
    if (rc == 0)
        rc = yaml_load(path, buffer_text(&text), text.size, agent_adapter_fields, &adapter, err);
    if (rc < 0)
        return rc;
    rc = agent_check_adapter(adapter, err);
    if (rc < 0)
        return error_wrap(err, rc, "%s", path);
    *strrchr(file_name, '.') = '\0';
    (void)json_object_set(shipped, file_name, adapter);
    return 0;
}

static int read_shipped(json_t *shipped, struct error *err)
{
    auto_free char *directory = share_directory("agents");
    auto_free struct dirent **entries = NULL;
    int count = directory ? scandir(directory, &entries, is_adapter, alphasort) : 0;
    int rc = count < 0 ? error_set(err, -errno, "read the adapters in %s", directory) : 0;
    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        if (rc == 0)
            rc = add_file(shipped, directory, entry->d_name, err);
    }
    return rc;
}

static int complete(json_t *adapter, const json_t *shipped, struct error *err)
{
    const char *name = fields_string(adapter, "extends", NULL);
    json_t *base = name ? fields_get(shipped, name) : NULL;
    if (name && !base)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"extends\" names \"%s\", and no such adapter ships", name);
    (void)json_object_update_missing(fields_get(adapter, "env"), fields_get(base, "env"));
    (void)json_object_update_missing(adapter, base);
    return agent_check_adapter(adapter, err);
}

static void check_templates(json_t *config, const json_t *adapters)
{
    const char *template = NULL;
    const json_t *entry = NULL;
    json_object_foreach (fields_get(config, TEMPLATE_FILES_KEY), template, entry) {
        const json_t *names = fields_get(fields_get(entry, "fields"), "agents");
        for (size_t i = 0; i < json_array_size(names); i++) {
            const char *name = json_string_value(json_array_get(names, i));
            if (!fields_get(adapters, name))
                config_files_warn(config,
                                  "the template %s names the agent %s, which has no adapter",
                                  template, name);
        }
    }
}

int config_agents_read(json_t *config, const char *path, struct error *err)
{
    json_auto_t *shipped = json_object();
    int rc = read_shipped(shipped, err);
    if (rc < 0)
        return rc;
    json_auto_t *adapters = json_copy(shipped);
    const char *name = NULL;
    json_t *adapter = NULL;
    json_object_foreach (fields_get(config, "agents"), name, adapter) {
        if (json_is_null(adapter)) {
            (void)json_object_del(adapters, name);
            continue;
        }
        rc = complete(adapter, shipped, err);
        if (rc < 0)
            return error_wrap(err, rc, "%s: the adapter %s", path, name);
        (void)json_object_set(adapters, name, adapter);
    }
    check_templates(config, adapters);
    (void)json_object_set(config, AGENT_ADAPTERS_KEY, adapters);
    return 0;
}
