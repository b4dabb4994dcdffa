#include "../sessions/lifecycle.h"
#include "../snapshots/snapshots.h"
#include "../volumes/volumes.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/core/backup.h"
#include "hutch/core/work.h"
#include "hutch/store/backup.h"
#include "start.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_HOLD_S = 30, MAX_HOLD_S = 3600 };

const struct field backup_database_fields[] = {
    {"hold_s", FIELD_INTEGER, .min = 1, .max = MAX_HOLD_S},
    {0},
};

const struct field backup_disk_fields[] = {
    {"session", FIELD_STRING, .required = true, .min = 1, .max = ID_SIZE},
    {"", FIELD_INCLUDE, .members = backup_database_fields},
    {0},
};

const struct field backup_volume_fields[] = {
    {"volume", FIELD_STRING, .required = true, .min = 1, .max = ID_SIZE},
    {"", FIELD_INCLUDE, .members = backup_database_fields},
    {0},
};

struct copy {
    uv_timer_t timer;
    struct core *core;
    struct actor actor;
    struct backup_callback callback;
    uint64_t hold_ms;
    uint64_t claimed_bytes;
    struct session *session; /* This and the next are NULL for the databases. */
    struct volume *volume;
    char id[ID_SIZE]; /* A disk's copy is a snapshot with this id and no row. */
    json_t *files;
    int rc;
    struct error err;
};

static struct copy *copy_new(struct core *core, const struct actor *actor, const json_t *request,
                             struct backup_callback callback)
{
    struct copy *copy = memory_alloc(sizeof(*copy));
    *copy = (struct copy){.core = core, .actor = *actor, .callback = callback};
    copy->hold_ms = (uint64_t)fields_integer(request, "hold_s", DEFAULT_HOLD_S) * 1000;
    copy->files = json_array();
    id_make(copy->id, SNAPSHOT_ID_PREFIX);
    (void)uv_timer_init(core->loop, &copy->timer);
    copy->timer.data = copy;
    uv_unref((uv_handle_t *)&copy->timer);
    return copy;
}

static void add_file(struct copy *copy, const char *name, const char *path)
{
    (void)json_array_append_new(copy->files, json_pack("{ss ss}", "name", name, "path", path));
}

static void on_closed(uv_handle_t *timer)
{
    auto_free struct copy *copy = timer->data;
    session_release(copy->session);
    volume_release(copy->volume);
    json_decref(copy->files);
}

static void unlink_databases(void *context)
{
    const struct copy *copy = context;
    for (size_t i = 0; i < json_array_size(copy->files); i++)
        (void)unlink(fields_string(json_array_get(copy->files, i), "path", ""));
}

static void copy_close(void *context)
{
    struct copy *copy = context;
    uv_close((uv_handle_t *)&copy->timer, on_closed);
}

static void on_expired(uv_timer_t *timer)
{
    struct copy *copy = timer->data;
    if (!copy->session && !copy->volume) {
        work_start(copy->core->loop, unlink_databases, copy_close, copy);
        return;
    }
    snapshots_discard(copy->core, copy->id);
    copy_close(copy);
}

static void hand_out(struct copy *copy, const struct error *err)
{
    snapshots_release_room(copy->core, copy->claimed_bytes);
    if (!err && copy->session)
        session_audit(copy->session, &copy->actor, "backup.disk_copied", NULL);
    else if (!err && copy->volume)
        volume_audit(copy->volume, &copy->actor, "backup.volume_copied", NULL);
    else if (!err)
        audit_record(copy->core, (struct event){"backup.database_copied", &copy->actor});
    json_t *reply = err ? NULL : json_pack("{so}", "files", json_deep_copy(copy->files));
    bool wanted = copy->callback.on_done(copy->callback.context, reply, err);
    (void)uv_timer_start(&copy->timer, on_expired, wanted && !err ? copy->hold_ms : 0, 0);
}

static void copy_databases(void *context)
{
    struct copy *copy = context;
    (void)mkdir(BACKUP_COPIES, 0700);
    for (size_t i = 0; i < json_array_size(copy->files) && copy->rc == 0; i++) {
        const json_t *file = json_array_get(copy->files, i);
        copy->rc = store_copy_database(copy->core->store, fields_string(file, "name", ""),
                                       fields_string(file, "path", ""), &copy->err);
    }
}

static void on_databases_copied(void *context)
{
    struct copy *copy = context;
    hand_out(copy, copy->rc < 0 ? &copy->err : NULL);
}

static uint64_t size_of(const char *name, const char *suffix)
{
    auto_free char *path = memory_format("%s%s", name, suffix);
    struct stat status;
    return stat(path, &status) < 0 ? 0 : (uint64_t)status.st_size;
}

/* They are found by their names, so that a database which is added later is not forgotten. */
int backup_copy_databases(struct core *core, const struct actor *actor, const json_t *request,
                          struct backup_callback callback, struct error *err)
{
    int rc = auth_permit(actor, ACCESS_HOST, err);
    if (rc < 0)
        return rc;
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, STATE_LOOP);
    if (!dir)
        return error_set(err, -errno, "list the databases");
    struct copy *copy = copy_new(core, actor, request, callback);
    uint64_t size_bytes = 0;
    for (struct dirent *entry; (entry = fd_next_entry(dir));) {
        if (fnmatch("*.db", entry->d_name, 0) != 0)
            continue;
        auto_free char *name = memory_format(STATE_LOOP "/%s", entry->d_name);
        auto_free char *path = memory_format(BACKUP_COPIES "/%s-%s", copy->id, entry->d_name);
        add_file(copy, name, path);
        size_bytes += size_of(name, "") + size_of(name, "-wal");
    }
    copy->claimed_bytes = size_bytes;
    rc = snapshots_claim_room(core, size_bytes, err);
    if (rc < 0)
        copy_close(copy);
    else
        work_start(core->loop, copy_databases, on_databases_copied, copy);
    return rc;
}

static void add_disk(struct copy *copy, const char *directory, const char *id)
{
    auto_free char *name = memory_format("%s/%s", directory, id);
    auto_free char *path = memory_format(STATE_SNAPSHOTS "/%s", copy->id);
    add_file(copy, name, path);
}

static void on_disk_copied(void *context, const struct error *err)
{
    hand_out(context, err);
}

int backup_copy_disk(struct core *core, const struct actor *actor, const json_t *request,
                     struct backup_callback callback, struct error *err)
{
    int rc = auth_permit(actor, ACCESS_HOST, err);
    if (rc < 0)
        return rc;
    const char *id = fields_string(request, "session", "");
    struct session *session = session_by_id(core, id);
    if (!session || !session->stored)
        return error_refuse(err, ERROR_NOT_FOUND, "there is no live session with the id \"%s\"",
                            id);
    uint64_t size_bytes = session_usage(session).disk_bytes;
    rc = snapshots_claim_room(core, size_bytes, err);
    if (rc < 0)
        return rc;
    struct copy *copy = copy_new(core, actor, request, callback);
    copy->session = session_hold(session);
    copy->claimed_bytes = size_bytes;
    add_disk(copy, STATE_DISKS, id);
    lifecycle_request(session,
                      (struct wish){GOAL_COPY, .copy = LAUNCH_COPY, .on_done = on_disk_copied,
                                    .context = copy, .actor = actor, .snapshot = copy->id});
    return 0;
}

int backup_copy_volume(struct core *core, const struct actor *actor, const json_t *request,
                       struct backup_callback callback, struct error *err)
{
    int rc = auth_permit(actor, ACCESS_HOST, err);
    if (rc < 0)
        return rc;
    const char *id = fields_string(request, "volume", "");
    struct volume *volume = volume_by_id(core, id);
    if (!volume || volume->phase == VOLUME_MAKING)
        return error_refuse(err, ERROR_NOT_FOUND, "there is no volume with the id \"%s\"", id);
    uint64_t size_bytes = volume_disk_bytes(volume);
    rc = volume->is_being_copied ? volume_refuse_for_backup(volume, err)
                                 : snapshots_claim_room(core, size_bytes, err);
    if (rc < 0)
        return rc;
    struct copy *copy = copy_new(core, actor, request, callback);
    copy->volume = volume_hold(volume);
    copy->claimed_bytes = size_bytes;
    add_disk(copy, STATE_VOLUMES, id);
    volume_copy(volume, copy->id, on_disk_copied, copy);
    return 0;
}
