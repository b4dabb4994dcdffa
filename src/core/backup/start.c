#include "start.h"

#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/core/audit.h"
#include "hutch/store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* `hutch restore` makes it. Without it a missing file costs no row, since the file may come back.
 */
#define RESTORED_MARKER STATE_LOOP "/restored"

static void clear_copies(void)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, BACKUP_COPIES);
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));)
        (void)unlinkat(dirfd(dir), entry->d_name, 0);
}

/* The cgroups are named after the state directory's path, and a daemon ends what it does not know
 * in them. None of a restored daemon's sessions has run yet, so any process is another's. */
static int check_alone(const struct core *core, struct error *err)
{
    uint64_t populated = 0;
    auto_close int fd = fd_open(AT_FDCWD, core->cgroups.top[HIERARCHY_UNIFIED], O_PATH, 0);
    int rc = fd < 0 ? fd : fd_read_number(fd, "cgroup.events", "populated", &populated);
    if (rc < 0)
        return error_set(err, rc, "look for sessions in the daemon's cgroup");
    if (!populated)
        return 0;
    return error_hint(
        err,
        error_refuse(err, ERROR_CONFLICT,
                     "this state directory was restored, but sessions of the one that "
                     "had its path before are still running"),
        "Move it to another path. Or kill them: write 1 to cgroup.kill in the first "
        "directory that its file `" STATE_CGROUPS "` names.");
}

int backup_start(struct core *core, struct error *err)
{
    clear_copies();
    if (access(RESTORED_MARKER, F_OK) < 0)
        return errno == ENOENT ? 0 : error_set(err, -errno, "look for " RESTORED_MARKER);
    int rc = check_alone(core, err);
    if (rc == 0)
        rc = store_settle_restored(core->store, STATE_DISKS, STATE_SNAPSHOTS, STATE_VOLUMES, err);
    if (rc == 0)
        rc = store_sync(core->store, err);
    if (rc < 0)
        return rc;
    if (unlink(RESTORED_MARKER) < 0)
        return error_set(err, -errno, "remove " RESTORED_MARKER);
    log_info("the state directory was restored from a backup");
    audit_record(core, (struct event){"backup.restored", .tenant = HOST_TENANT});
    return 0;
}
