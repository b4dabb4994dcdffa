#include "snapshots.h"

#include "../durable.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/core/snapshot.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

json_t *snapshots_describe(const struct snapshot_row *row)
{
    return json_pack("{ss ss? ss ss ss so sI sI so}", "id", row->id, "name", row->name, "tenant",
                     row->tenant, "session", row->session_id, "image", row->image, "labels",
                     json_loads(row->labels, 0, NULL), "disk_mb", (json_int_t)row->disk_mb,
                     "size_bytes", (json_int_t)row->size_bytes, "created_at",
                     text_time(row->created_at_ms));
}

static void on_row(void *context, const struct snapshot_row *row)
{
    *(json_t **)context = snapshots_describe(row);
}

static int find_record(struct core *core, const char *tenant, const char *id_or_name,
                       json_t **record, struct error *err)
{
    int rc = store_find_snapshot(core->store, tenant, id_or_name,
                                 (struct snapshot_visitor){on_row, record}, err);
    if (rc == 0)
        return error_refuse(err, ERROR_NOT_FOUND, "there is no snapshot \"%s\"", id_or_name);
    return rc < 0 ? rc : 0;
}

int snapshot_get(struct core *core, const struct actor *actor, const char *id_or_name,
                 json_t **reply, struct error *err)
{
    int rc = auth_permit(actor, ACCESS_READ, err);
    bool anywhere = auth_operates_host(actor) && id_matches(id_or_name, SNAPSHOT_ID_PREFIX);
    return rc < 0 ? rc : find_record(core, anywhere ? NULL : actor->tenant, id_or_name, reply, err);
}

int snapshots_find(struct core *core, const char *tenant, const char *id_or_name,
                   struct snapshot_facts *facts, struct error *err)
{
    json_auto_t *record = NULL;
    int rc = find_record(core, tenant, id_or_name, &record, err);
    (void)snprintf(facts->id, sizeof(facts->id), "%s", fields_string(record, "id", ""));
    (void)snprintf(facts->image, sizeof(facts->image), "%s", fields_string(record, "image", ""));
    facts->disk_mb = (uint32_t)fields_integer(record, "disk_mb", 0);
    facts->size_bytes = (uint64_t)fields_integer(record, "size_bytes", 0);
    return rc;
}

int snapshots_check_size(uint32_t source_mb, uint32_t wanted_mb, struct error *err)
{
    if (source_mb == wanted_mb)
        return 0;
    return error_hint(err,
                      error_refuse(err, ERROR_INVALID_ARGUMENT,
                                   "a disk of %u MB cannot be copied to a session whose "
                                   "\"limits.disk_mb\" is %u",
                                   source_mb, wanted_mb),
                      "To change a disk's size, move its files as an archive.");
}

int snapshots_check_image(const char *source, const struct session_spec *spec, struct error *err)
{
    if (strcmp(source, spec_image_key(spec)) == 0)
        return 0;
    return error_hint(err,
                      error_refuse(err, ERROR_INVALID_ARGUMENT,
                                   "a disk that was made on the image %s cannot be copied to a "
                                   "session whose \"image\" is %s",
                                   source, spec_image_key(spec)),
                      "To change the image, move the files as an archive.");
}

void snapshots_release_room(struct core *core, uint64_t size_bytes)
{
    core->copying_bytes -= size_bytes;
}

int snapshots_check_room(const struct core *core, uint64_t size_bytes, const char *what,
                         struct error *err)
{
    struct statvfs disk = {0};
    (void)statvfs(STATE_SNAPSHOTS, &disk);
    if (disk.f_bavail * disk.f_frsize >=
        size_bytes + core->copying_bytes + core->capacity.min_free_disk_mb * MIB)
        return 0;
    return error_hint(err,
                      error_refuse(err, ERROR_DISK_FULL,
                                   "the host's disk has no room for %s of %" PRIu64
                                   " MB beside the %" PRIu64 " MB that it keeps free",
                                   what, (size_bytes + MIB - 1) / MIB,
                                   core->capacity.min_free_disk_mb),
                      "Delete or prune sessions and snapshots.");
}

int snapshots_claim_room(struct core *core, uint64_t size_bytes, struct error *err)
{
    int rc = snapshots_check_room(core, size_bytes, "a copy", err);
    if (rc == 0)
        core->copying_bytes += size_bytes;
    return rc;
}

void snapshots_discard(struct core *core, const char *id)
{
    launch_request(&core->launcher, (struct launch_order){LAUNCH_DISCARD, .snapshot = id},
                   (struct launch_callback){0});
}

void snapshots_sweep(struct core *core)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, STATE_SNAPSHOTS);
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));) {
        json_auto_t *record = NULL;
        struct error err;
        if (!id_matches(entry->d_name, SNAPSHOT_ID_PREFIX) ||
            find_record(core, NULL, entry->d_name, &record, &err) == 0 ||
            err.code != ERROR_NOT_FOUND)
            continue;
        log_info("removing what is left of snapshot %s", entry->d_name);
        snapshots_discard(core, entry->d_name);
    }
}

/* So that a long prune does not hold up the loop. */
enum { ROWS_IN_A_TURN = 16 };

struct deletion {
    struct core *core;
    struct actor actor;
    json_t *records;
    size_t deleted; /* So many of them have no row any more. */
    size_t waiting;
    struct json_callback callback;
    int rc;
    struct error err;
};

static void on_discarded(void *context, struct launch_outcome *outcome, const struct error *err)
{
    (void)outcome;
    struct deletion *deletion = context;
    if (err)
        log_failure(err);
    if (--deletion->waiting)
        return;
    deletion->callback.on_done(deletion->callback.context, NULL,
                               deletion->rc < 0 ? &deletion->err : NULL);
    json_decref(deletion->records);
    free(deletion);
}

static void on_rows_synced(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    struct deletion *deletion = context;
    if (err) {
        deletion->rc = -1;
        deletion->err = *err;
    }
    deletion->waiting = 1;
    for (size_t i = 0; i < deletion->deleted && !err; i++) {
        const char *id = fields_string(json_array_get(deletion->records, i), "id", NULL);
        deletion->waiting++;
        launch_request(&deletion->core->launcher,
                       (struct launch_order){LAUNCH_DISCARD, .snapshot = id},
                       (struct launch_callback){on_discarded, deletion});
    }
    on_discarded(deletion, NULL, NULL);
}

static void delete_rows(void *context)
{
    struct deletion *deletion = context;
    struct core *core = deletion->core;
    for (int i = 0; i < ROWS_IN_A_TURN; i++) {
        const json_t *record = json_array_get(deletion->records, deletion->deleted);
        if (record)
            deletion->rc =
                store_delete_snapshot(core->store, fields_string(record, "id", ""), &deletion->err);
        if (!record || deletion->rc < 0) {
            durable_reply(core, NULL, (struct json_callback){on_rows_synced, deletion});
            return;
        }
        deletion->deleted++;
        audit_record(core, (struct event){"snapshot.deleted", &deletion->actor,
                                          fields_string(record, "tenant", NULL),
                                          fields_string(record, "session", NULL),
                                          json_pack("{sO}", "snapshot", fields_get(record, "id"))});
    }
    work_defer(core->loop, delete_rows, deletion);
}

void snapshots_delete_all(struct core *core, const struct actor *actor, json_t *records,
                          struct json_callback callback)
{
    struct deletion *deletion = memory_alloc(sizeof(*deletion));
    *deletion = (struct deletion){core, *actor, json_incref(records), .callback = callback};
    delete_rows(deletion);
}

int snapshot_delete(struct core *core, const struct actor *actor, const char *id_or_name,
                    struct json_callback callback, struct error *err)
{
    json_t *record = NULL;
    int rc = auth_permit(actor, ACCESS_MANAGE, err);
    if (rc == 0)
        rc = snapshot_get(core, actor, id_or_name, &record, err);
    if (rc < 0)
        return rc;
    json_auto_t *records = json_pack("[o]", record);
    const char *name = fields_string(record, "name", "");
    if (strncmp(name, SNAPSHOT_TOOL_PREFIX, strlen(SNAPSHOT_TOOL_PREFIX)) == 0)
        return error_hint(
            err,
            error_refuse(err, ERROR_CONFLICT, "the snapshot \"%s\" holds a tool's packages", name),
            "It goes when the tool is deleted.");
    snapshots_delete_all(core, actor, records, callback);
    return 0;
}
