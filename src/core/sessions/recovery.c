#include "recovery.h"

#include "../backup/start.h"
#include "../images/images.h"
#include "../snapshots/snapshots.h"
#include "../volumes/volumes.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct found {
    struct session *session;
    bool same_boot;
};

struct recovery {
    struct core *core;
    struct found *found;
    size_t count;
};

static void on_row(void *context, const struct session_row *row)
{
    struct recovery *recovery = context;
    recovery->found = memory_resize(recovery->found, recovery->count + 1, sizeof(struct found));
    recovery->found[recovery->count++] = (struct found){
        session_from_row(recovery->core, row), strcmp(row->boot_id, recovery->core->boot_id) == 0};
}

static bool has_remains(const struct session *session)
{
    auto_close int fd = layout_open_cgroup(&session->core->cgroups, HIERARCHY_UNIFIED, session->id);
    return fd >= 0 || access(layout_init_address(session->id).sun_path, F_OK) == 0;
}

static bool is_frozen(const struct session *session)
{
    auto_close int fd = layout_open_cgroup(&session->core->cgroups, HIERARCHY_UNIFIED, session->id);
    uint64_t frozen = 0;
    return fd >= 0 && fd_read_number(fd, "jobs/cgroup.freeze", NULL, &frozen) == 0 && frozen;
}

static int adopt(const struct found *found, struct error *err)
{
    struct session *session = found->session;
    lifecycle_begin(session);
    if (session->state == STATE_STOPPED) {
        if (has_remains(session))
            lifecycle_clear(session, session->reason);
        return 0;
    }
    if (session->spec.volume)
        volume_adopt(session);
    int rc = lifecycle_reconnect(session, is_frozen(session));
    /* Our own lack of descriptors is no reason to take a session for dead. */
    if (rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM || rc == -EACCES)
        return error_set(err, rc, "connect to session %s", session->id);
    if (rc < 0)
        lifecycle_clear(session, found->same_boot ? REASON_CRASHED : REASON_HOST_REBOOT);
    return 0;
}

/* Whatever has a session's id and no live row is given a session, only to be ended. */
static void sweep(struct core *core, const char *directory)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, directory);
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));) {
        if (!id_matches(entry->d_name, SESSION_ID_PREFIX) || session_by_id(core, entry->d_name))
            continue;
        log_info("removing what is left of session %s", entry->d_name);
        struct session *orphan = session_new(core, entry->d_name, "", spec_make(NULL, NULL));
        lifecycle_begin(orphan);
        session_end(orphan, 0, NULL, NULL);
        session_release(orphan);
    }
}

int recovery_run(struct core *core, struct error *err)
{
    struct recovery recovery = {.core = core};
    int rc = backup_start(core, err);
    if (rc == 0)
        rc = volumes_open(core, err);
    if (rc == 0)
        rc = store_visit_live_sessions(core->store, (struct session_visitor){on_row, &recovery},
                                       err);
    for (size_t i = 0; i < recovery.count; i++) {
        if (rc == 0)
            rc = adopt(&recovery.found[i], err);
        session_release(recovery.found[i].session);
    }
    free(recovery.found);
    if (rc < 0)
        return rc;
    snapshots_sweep(core);
    images_sweep_trees(core);
    sweep(core, STATE_IMAGES);
    sweep(core, STATE_DISKS);
    sweep(core, STATE_SOCKETS);
    for (int hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++)
        sweep(core, core->cgroups.top[hierarchy]);
    return 0;
}
