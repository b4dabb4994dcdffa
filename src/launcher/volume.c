#include "volume.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/launcher/mounts.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* On the disk: what a session sees, and what only helpers do. */
#define FILES_PART "files"
#define STATE_PART "state"

enum { JOIN_STEP_US = 1000, JOIN_STEPS = 120000 };

static const struct {
    const char *name;
    bool is_writable;
} directories[] = {{"uploads", false}, {"outputs", true}, {"tool-results", true}};

/* A symlink to the device that last had the volume. It is only a hint, and is checked. */
static char *note_path(const char *id)
{
    return memory_format(STATE_VOLUMES "/%s.device", id);
}

static int attach_first(const char *id, int image_fd, struct disk *disk, struct error *err)
{
    auto_free char *note = note_path(id);
    int rc = disk_attach_locked(image_fd, disk, err);
    if (rc < 0)
        return rc;
    (void)unlink(note);
    return symlink(disk->device, note) < 0 ? error_set(err, -errno, "note the volume's device") : 0;
}

static bool join(const char *id, struct disk *disk)
{
    auto_free char *note = note_path(id);
    *disk = (struct disk){.device_fd = -1};
    if (readlink(note, disk->device, sizeof(disk->device) - 1) > 0)
        disk->device_fd = disk_open_device(id, disk->device);
    return disk->device_fd >= 0;
}

/* Neither way works while another job is attaching it, or while its last user is letting go. */
static int attach(const char *id, struct disk *disk, struct error *err)
{
    auto_free char *path = disk_path(id);
    auto_close int image_fd = fd_open(AT_FDCWD, path, O_RDWR, 0);
    if (image_fd < 0)
        return error_set(err, image_fd, "open the volume's disk");
    for (int step = 0; step < JOIN_STEPS; step++) {
        if (flock(image_fd, LOCK_EX | LOCK_NB) == 0)
            return attach_first(id, image_fd, disk, err);
        if (errno != EWOULDBLOCK)
            return error_set(err, -errno, "lock the volume's disk");
        if (join(id, disk))
            return 0;
        (void)usleep(JOIN_STEP_US);
    }
    return error_set(err, -EBUSY, "wait for the volume's disk");
}

int volume_open(const char *id, struct disk *disk, struct error *err)
{
    int rc = attach(id, disk, err);
    if (rc < 0)
        return rc;
    int fd = disk_mount(disk);
    fd_close(&disk->device_fd);
    return fd < 0 ? error_set(err, fd, "mount the volume's disk") : fd;
}

/* One that no device has was synced when it was unmounted. */
int volume_sync(const char *id, struct error *err)
{
    auto_free char *path = disk_path(id);
    auto_close int image_fd = fd_open(AT_FDCWD, path, O_RDONLY, 0);
    if (image_fd >= 0 && flock(image_fd, LOCK_SH | LOCK_NB) == 0)
        return 0;
    struct disk disk;
    auto_close int mount_fd = volume_open(id, &disk, err);
    if (mount_fd < 0)
        return mount_fd;
    auto_close int fd = fd_open(mount_fd, ".", O_RDONLY | O_DIRECTORY, 0);
    int rc = fd < 0 ? fd : syncfs(fd) < 0 ? -errno : 0;
    return rc < 0 ? error_set(err, rc, "sync the volume") : 0;
}

/* The next session may have another user. A default ACL takes the umask's place, so what one user
 * makes here, any other can change. A kernel with no ACLs leaves it at the directory's own mode. */
static int share_contents(int dir_fd)
{
    const uint16_t all = htole16(ACL_READ | ACL_WRITE | ACL_EXECUTE);
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[3];
    } acl = {
        {htole32(POSIX_ACL_XATTR_VERSION)},
        {{htole16(ACL_USER_OBJ), all}, {htole16(ACL_GROUP_OBJ), all}, {htole16(ACL_OTHER), all}}};
    int rc = fsetxattr(dir_fd, "system.posix_acl_default", &acl, sizeof(acl), 0);
    return rc < 0 && errno != EOPNOTSUPP ? -errno : 0;
}

/* An earlier session's root may have changed the mode. */
static int prepare_directory(int top_fd, const char *name, bool is_writable)
{
    if (mkdirat(top_fd, name, 0700) < 0 && errno != EEXIST)
        return -errno;
    struct stat status;
    mode_t mode = is_writable ? 0777 : 0755;
    auto_close int fd = fd_open_beneath(top_fd, name, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if ((status.st_mode & ALLPERMS) == mode)
        return 0;
    int rc = is_writable ? share_contents(fd) : 0;
    return rc == 0 && fchmod(fd, mode) < 0 ? -errno : rc;
}

static int prepare(int disk_fd)
{
    int rc = prepare_directory(disk_fd, STATE_PART, false);
    if (rc == 0)
        rc = prepare_directory(disk_fd, FILES_PART, false);
    auto_close int top_fd = rc < 0 ? rc : fd_open_beneath(disk_fd, FILES_PART, O_DIRECTORY);
    rc = top_fd < 0 ? top_fd : 0;
    for (size_t i = 0; i < COUNT_OF(directories) && rc == 0; i++)
        rc = prepare_directory(top_fd, directories[i].name, directories[i].is_writable);
    return rc;
}

static int clone_part(int top_fd, const char *name, unsigned attributes)
{
    auto_close int dir_fd = fd_open_beneath(top_fd, name, O_PATH | O_DIRECTORY);
    return dir_fd < 0 ? dir_fd : mounts_clone_open(dir_fd, attributes);
}

static int cover(int top_fd, const char *name, unsigned attributes)
{
    auto_close int fd = clone_part(top_fd, name, attributes);
    return fd < 0 ? fd : mounts_attach(fd, top_fd, name);
}

/* A directory that is a mount point anywhere in a namespace cannot be moved or deleted from there.
 * So the three are mount points in a lower mount, which the upper one hides, and a rename between
 * them still stays within one mount.
 *
 * A helper's worker follows symlinks by itself, and checks where they lead. The kernel follows none
 * for it, so a session that races with it cannot lead it out of the volume. */
static int stack(int lower_fd, int root_fd, bool is_for_helper)
{
    int rc = mounts_attach(lower_fd, root_fd, &VIEW_VOLUME_PATH[1]);
    auto_close int upper_fd =
        rc < 0 ? rc : mounts_clone_open(lower_fd, is_for_helper ? MOUNT_ATTR_NOSYMFOLLOW : 0);
    rc = upper_fd < 0 ? upper_fd : 0;
    for (size_t i = 0; i < COUNT_OF(directories) && rc == 0; i++)
        rc = cover(lower_fd, directories[i].name, MOUNT_ATTR_RDONLY);
    if (rc == 0)
        rc = mounts_attach(upper_fd, root_fd, &VIEW_VOLUME_PATH[1]);
    for (size_t i = 0; i < COUNT_OF(directories) && rc == 0; i++)
        if (!directories[i].is_writable && !is_for_helper)
            rc = cover(upper_fd, directories[i].name, MOUNT_ATTR_RDONLY);
    /* Or the session's root could rename /mnt, and put uploads of its own in the place. */
    return rc < 0 ? rc : cover(root_fd, "mnt", 0);
}

/* A part can be cloned only from a mount that is attached. The whole disk stays beneath the rest.
 */
static int show_parts(int disk_fd, int root_fd, bool is_for_helper)
{
    int rc = mounts_attach(disk_fd, root_fd, &VIEW_VOLUME_PATH[1]);
    if (rc == 0 && is_for_helper) {
        auto_close int fd = clone_part(disk_fd, STATE_PART, 0);
        rc = fd < 0 ? fd : mounts_attach(fd, root_fd, &VIEW_VOLUME_STATE_PATH[1]);
    }
    auto_close int files_fd = rc < 0 ? rc : clone_part(disk_fd, FILES_PART, 0);
    return files_fd < 0 ? files_fd : stack(files_fd, root_fd, is_for_helper);
}

int volume_mount(const struct root_plan *plan, int root_fd, struct error *err)
{
    struct disk disk;
    auto_close int fd = volume_open(plan->view->volume, &disk, err);
    if (fd < 0)
        return fd;
    int rc = prepare(fd);
    if (rc == 0)
        rc = mounts_idmap(fd, plan->user_namespace_fd);
    if (rc == 0)
        rc = show_parts(fd, root_fd, plan->view->serves_volume);
    return rc < 0 ? error_set(err, rc, "mount the volume") : 0;
}

int volume_discard(const char *id, struct error *err)
{
    auto_free char *note = note_path(id);
    int rc = disk_release(id, true, err);
    if (rc == 0)
        (void)unlink(note);
    return rc;
}
