#include "root.h"

#include "extras.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/launcher/mounts.h"
#include "hutch/wire/layout.h"
#include "images.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* All sessions share the host's few thousand terminals. */
enum { MAX_TERMINALS = 64, TTY_GROUP = 5 };

static const struct {
    const char *path;
    unsigned major;
    unsigned minor;
} devices[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const char *const device_links[][2] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

/* These tell of the host or of other sessions. The rest of /proc that is dangerous belongs to the
 * host's root, whose id no process in a session has. */
static const char *const masked[] = {
    "/proc/acpi",       "/proc/asound",    "/proc/bus",        "/proc/cmdline",
    "/proc/diskstats",  "/proc/fs",        "/proc/irq",        "/proc/kallsyms",
    "/proc/kcore",      "/proc/key-users", "/proc/interrupts", "/proc/keys",
    "/proc/partitions", "/proc/pressure",  "/proc/scsi",       "/proc/timer_list",
};

void root_act_as(uid_t id)
{
    (void)setfsgid(id);
    (void)setfsuid(id);
}

int root_mount_disk(const struct disk *disk, struct error *err)
{
    auto_close int fd = disk_mount(disk);
    if (fd < 0)
        return error_set(err, fd, "mount the session's disk");
    if ((mkdirat(fd, "upper", 0755) < 0 && errno != EEXIST) ||
        (mkdirat(fd, "work", 0700) < 0 && errno != EEXIST))
        return error_set(err, -errno, "prepare the session's disk");
    return take_fd(&fd);
}

/* Linux 6.1 takes a layer only by a path in the caller's mount namespace. */
static int stage_layer(int mount_fd, int user_namespace_fd, const char *path)
{
    int rc = mounts_idmap(mount_fd, user_namespace_fd);
    return rc < 0 ? rc : mounts_attach(mount_fd, AT_FDCWD, path);
}

static int clone_image(const struct root_plan *plan, struct error *err)
{
    auto_close int tree_fd = plan->view->image ? images_open(plan->view->image, err) : -1;
    if (plan->view->image && tree_fd < 0)
        return tree_fd;
    int fd = plan->view->image ? mounts_clone_open(tree_fd, 0) : mounts_clone(plan->host_image, 0);
    return fd < 0 ? error_set(err, fd, "mount the session's image") : fd;
}

static int mount_overlay(const struct root_plan *plan, struct error *err)
{
    /* The image may be another generation on a later run, so the upper layer must not refer to its
     * inodes. Renaming one of its directories needs only a path. */
    static const char upper[] = STAGE_DISK "/upper";
    static const char work[] = STAGE_DISK "/work";
    static const char lower[] = STAGE_IMAGE;
    static const char *const options[] = {
        "source",       "hutch", "lowerdir", lower, "upperdir", upper, "workdir", work,
        "redirect_dir", "on",    "metacopy", "off", "index",    "off", NULL,
    };
    auto_close int image_fd = clone_image(plan, err);
    if (image_fd < 0)
        return image_fd;
    int rc = stage_layer(image_fd, plan->user_namespace_fd, STAGE_IMAGE);
    if (rc == 0)
        rc = stage_layer(plan->disk_mount_fd, plan->user_namespace_fd, STAGE_DISK);
    if (rc < 0)
        return error_set(err, rc, "map the ids of the session's layers");
    /* With an id that the layers do not map, the overlay cannot make its work directory, and it
     * then mounts read-only without a word. */
    root_act_as(plan->disk->root_id);
    auto_close int fd = mounts_make("overlay", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    root_act_as(0);
    rc = fd < 0 ? fd : mounts_attach(fd, AT_FDCWD, STAGE_ROOT);
    return rc < 0 ? error_set(err, rc, "mount the session's overlay") : take_fd(&fd);
}

/* Takes the mount. */
static int attach(int mount_fd, int root_fd, const char *name, struct error *err)
{
    int rc = mount_fd < 0 ? mount_fd : mounts_attach(mount_fd, root_fd, name);
    fd_close(&mount_fd);
    return rc < 0 ? error_set(err, rc, "mount /%s in the session", name) : 0;
}

static int attach_system(const struct root_plan *plan, int root_fd, struct error *err)
{
    /* /dev/shm shares this tmpfs. Its pages count as the session's memory and cannot be reclaimed,
     * so they must leave room for the command that deletes them. */
    char size[32];
    char owner[16];
    (void)snprintf(size, sizeof(size), "%um", plan->memory_mb / 2);
    (void)snprintf(owner, sizeof(owner), "%u", plan->disk->root_id);
    const char *const dev[] = {"size", size, "mode", "755", "uid", owner, "gid", owner, NULL};
    const unsigned inert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

    /* /usr is not idmapped, so the files that only the host's root may read stay unreadable. */
    int rc = plan->view->image
                 ? 0
                 : attach(mounts_clone("/usr", inert | MOUNT_ATTR_RDONLY), root_fd, "usr", err);
    /* Before /proc and /dev, so that nothing can cover those. */
    if (rc == 0)
        rc = extras_attach(plan, root_fd, err);
    if (rc == 0)
        rc = attach(mounts_make("proc", NULL, inert | MOUNT_ATTR_NOEXEC), root_fd, "proc", err);
    return rc < 0 ? rc : attach(mounts_make("tmpfs", dev, MOUNT_ATTR_NOSUID), root_fd, "dev", err);
}

static int fill_dev(uid_t root_id)
{
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (mknod(devices[i].path, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)) < 0)
            return -errno;
    for (size_t i = 0; i < COUNT_OF(device_links); i++)
        if (symlink(device_links[i][1], device_links[i][0]) < 0)
            return -errno;
    char options[96];
    (void)snprintf(options, sizeof(options), "ptmxmode=0666,mode=0620,gid=%u,max=%d",
                   root_id + TTY_GROUP, MAX_TERMINALS);
    if (mkdir("/dev/shm", 01777) < 0 || mkdir("/dev/pts", 0755) < 0 ||
        mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, options) < 0)
        return -errno;
    return 0;
}

/* The masks are an empty file and an empty directory that belong to the host's root. */
static int mask_proc(void)
{
    static const char file[] = "/dev/empty-file";
    static const char directory[] = "/dev/empty-directory";
    if (mknod(file, S_IFREG | 0444, 0) < 0 || mkdir(directory, 0555) < 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(masked); i++) {
        struct stat status;
        if (lstat(masked[i], &status) < 0 && errno == ENOENT)
            continue;
        if (mount(S_ISDIR(status.st_mode) ? directory : file, masked[i], NULL, MS_BIND, NULL) < 0)
            return -errno;
    }
    if (unlink(file) < 0 || rmdir(directory) < 0)
        return -errno;
    auto_close int fd = mounts_clone("/proc/sys", MOUNT_ATTR_RDONLY);
    return fd < 0 ? fd : mounts_attach(fd, AT_FDCWD, "proc/sys");
}

int root_enter(const struct root_plan *plan, struct error *err)
{
    int rc = mounts_isolate();
    if (rc < 0)
        return error_set(err, rc, "make the session's mounts private");
    auto_close int root_fd = mount_overlay(plan, err);
    rc = root_fd < 0 ? root_fd : attach_system(plan, root_fd, err);
    if (rc < 0)
        return rc;
    rc = mounts_pivot(root_fd);
    if (rc < 0)
        return error_set(err, rc, "enter the session's root");

    mode_t mask = umask(0);
    root_act_as(plan->disk->root_id);
    rc = fill_dev(plan->disk->root_id);
    root_act_as(0);
    umask(mask);
    if (rc < 0)
        return error_set(err, rc, "fill the session's /dev");
    rc = mask_proc();
    return rc < 0 ? error_set(err, rc, "mask the session's /proc") : 0;
}
