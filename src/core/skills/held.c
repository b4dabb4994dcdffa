/* The skills that a session has, read from the daemon's own copy. */
#include "../pages.h"
#include "../sessions/record.h"
#include "calls.h"
#include "content.h"
#include "hutch/base/memory.h"
#include "keeper.h"

#include <string.h>

struct file_reading {
    struct store *store;
    char *digest;
    char *name;
    char *path;
    void (*on_done)(void *context, struct buffer *bytes, const struct error *err);
    void *context;
    struct buffer bytes;
    int rc;
    struct error err;
};

static json_t *find_held(const struct session *session, const char *name, struct error *err)
{
    const char *digest = fields_string(session->spec.skill_digests, name, NULL);
    const json_t *version =
        digest ? catalog_find_held(session->core->skills, session->tenant, name, digest) : NULL;
    if (!version)
        (void)error_refuse(err, ERROR_NOT_FOUND, "the session has no skill \"%s\"", name);
    return (json_t *)version;
}

json_t *skill_list_held(const struct session *session)
{
    json_auto_t *all = json_pack("{si}", "limit", VIEW_MAX_SKILLS);
    json_auto_t *cursor = NULL;
    json_auto_t *names = pages_of_keys(session->spec.skill_digests, all, &cursor);
    json_t *records = json_array();
    struct error err;
    for (size_t i = 0; i < json_array_size(names); i++)
        (void)json_array_append(
            records, find_held(session, json_string_value(json_array_get(names, i)), &err));
    return records;
}

int skill_get_held(const struct session *session, const char *name, struct json_callback callback,
                   struct error *err)
{
    json_t *version = find_held(session, name, err);
    if (version)
        skill_look_up(session->core, version, NULL, callback);
    return version ? 0 : -1;
}

static void read_file(void *context)
{
    struct file_reading *reading = context;
    json_auto_t *manifest = NULL;
    reading->rc = skill_content_manifest(reading->store, reading->digest, &manifest, &reading->err);
    if (reading->rc < 0)
        return;
    for (size_t i = 0; i < json_array_size(manifest); i++) {
        if (strcmp(fields_string(json_array_get(manifest, i), "path", ""), reading->path) == 0) {
            reading->rc =
                skill_content_read(reading->digest, reading->path, &reading->bytes, &reading->err);
            return;
        }
    }
    reading->rc = error_refuse(&reading->err, ERROR_NOT_FOUND,
                               "the skill \"%s\" has no file \"%s\"", reading->name, reading->path);
}

static void on_file_read(void *context)
{
    auto_free struct file_reading *reading = context;
    bool failed = reading->rc < 0;
    reading->on_done(reading->context, failed ? NULL : &reading->bytes,
                     failed ? &reading->err : NULL);
    buffer_free(&reading->bytes);
    free(reading->digest);
    free(reading->name);
    free(reading->path);
}

int skill_read_held(const struct session *session, const char *name, const char *path,
                    void (*on_done)(void *context, struct buffer *bytes, const struct error *err),
                    void *context, struct error *err)
{
    const json_t *version = find_held(session, name, err);
    if (!version)
        return -1;
    struct file_reading *reading = memory_alloc(sizeof(*reading));
    *reading = (struct file_reading){session->core->store,
                                     memory_strdup(fields_string(version, "digest", "")),
                                     memory_strdup(name),
                                     memory_strdup(path),
                                     on_done,
                                     context};
    keeper_run(session->core, read_file, on_file_read, reading);
    return 0;
}
