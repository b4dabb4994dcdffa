#include "hutch/launcher/mounts.h"

#include "hutch/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

int mounts_isolate(void)
{
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ? -errno : 0;
}

int mounts_make(const char *type, const char *const *options, unsigned attributes)
{
    auto_close int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -errno;
    for (const char *const *option = options; option && *option; option += 2)
        if (fsconfig(context, option[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, option[0],
                     option[1], 0) < 0)
            return -errno;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;
    int fd = fsmount(context, FSMOUNT_CLOEXEC, attributes);
    return fd < 0 ? -errno : fd;
}

static int clone_at(int dir_fd, const char *path, unsigned attributes)
{
    auto_close int fd =
        open_tree(dir_fd, path,
                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | (*path ? 0 : AT_EMPTY_PATH));
    struct mount_attr change = {.attr_set = attributes};
    if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)) < 0)
        return -errno;
    return take_fd(&fd);
}

int mounts_clone(const char *path, unsigned attributes)
{
    return *path ? clone_at(AT_FDCWD, path, attributes) : -ENOENT;
}

int mounts_clone_open(int path_fd, unsigned attributes)
{
    return clone_at(path_fd, "", attributes);
}

int mounts_idmap(int mount_fd, int user_namespace_fd)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP,
                                .userns_fd = (uint64_t)user_namespace_fd};
    return mount_setattr(mount_fd, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0 ? -errno : 0;
}

int mounts_attach(int mount_fd, int dir_fd, const char *path)
{
    auto_close int target = fd_open_beneath(dir_fd, path, O_PATH);
    if (target < 0)
        return target;
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    return move_mount(mount_fd, "", target, "", flags) < 0 ? -errno : 0;
}

int mounts_pivot(int root_fd)
{
    /* Pivoting "." onto "." stacks the old root on the new one, from where it is detached. */
    if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return -errno;
    return 0;
}
