#include "duplicate.h"

#include "content.h"
#include "delete.h"
#include "failure.h"
#include "metadata.h"
#include "path.h"
#include "replace.h"
#include "walk.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct copy {
    const char *to;
    const char *temporary;
    bool exact;
    int dir_fd;           /* The new directory that matches the one being read. */
    struct stat *entered; /* The new directories down to that one, by depth. */
};

/* The temporary path is absolute, so it needs no directory. */
static const char *new_name(const struct copy *copy, const struct walk_item *item)
{
    return item->depth ? item->name : copy->temporary;
}

static int fail(const struct copy *copy, const struct walk_item *item, int rc, struct error *err)
{
    auto_free char *path = path_join(copy->to, item->relative);
    return failure_describe(err, rc, "write", path);
}

static int set_attributes(const struct copy *copy, const struct walk_item *item)
{
    const struct stat *old = &item->status;
    const struct timespec times[] = {old->st_atim, old->st_mtim};
    const char *name = new_name(copy, item);
    int dir_fd = copy->dir_fd;
    bool owner_kept =
        copy->exact && fchownat(dir_fd, name, old->st_uid, old->st_gid, AT_SYMLINK_NOFOLLOW) == 0;
    mode_t mode = old->st_mode & (owner_kept ? ALLPERMS : ACCESSPERMS | S_ISVTX);
    if (!S_ISLNK(old->st_mode) && fchmodat(dir_fd, name, mode, 0) < 0)
        return -errno;
    return copy->exact && utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

static int make_file(const struct copy *copy, const struct walk_item *item, int from_fd)
{
    auto_close int fd =
        fd_open(copy->dir_fd, new_name(copy, item), O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd >= 0 && copy->exact)
        metadata_copy(from_fd, fd);
    return fd < 0 ? fd : content_copy(from_fd, &item->status, fd);
}

static int make_special(const struct copy *copy, const struct walk_item *item)
{
    const char *name = new_name(copy, item);
    if (!S_ISLNK(item->status.st_mode)) {
        mode_t type = item->status.st_mode & S_IFMT;
        return mknodat(copy->dir_fd, name, type, item->status.st_rdev) < 0 ? -errno : 0;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(item->dir_fd, item->name, target, sizeof(target) - 1);
    if (length < 0)
        return -errno;
    target[length] = '\0';
    return symlinkat(target, copy->dir_fd, name) < 0 ? -errno : 0;
}

/* It gets its own mode only once it is filled, since that may forbid writing. */
static int enter_directory(struct copy *copy, const struct walk_item *item)
{
    const char *name = new_name(copy, item);
    if (mkdirat(copy->dir_fd, name, S_IRWXU) < 0)
        return -errno;
    int fd = fd_open(copy->dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd < 0)
        return fd;
    fd_close(&copy->dir_fd);
    copy->dir_fd = fd;
    copy->entered = memory_resize(copy->entered, item->depth + 1, sizeof(struct stat));
    return fstat(fd, &copy->entered[item->depth]) < 0 ? -errno : 0;
}

static int on_item(void *context, const struct walk_item *item, struct error *err)
{
    struct copy *copy = context;
    int rc = 0;
    if (S_ISDIR(item->status.st_mode)) {
        rc = enter_directory(copy, item);
        return rc < 0 ? fail(copy, item, rc, err) : WALK_DESCEND;
    }
    if (S_ISREG(item->status.st_mode)) {
        struct stat status;
        auto_close int fd = content_open(item->dir_fd, item->name, item->path, &status, err);
        if (fd < 0)
            return fd;
        rc = make_file(copy, item, fd);
    } else {
        rc = make_special(copy, item);
    }
    if (rc == 0)
        rc = set_attributes(copy, item);
    return rc < 0 ? fail(copy, item, rc, err) : WALK_NEXT;
}

static int on_leave(void *context, const struct walk_item *item, struct error *err)
{
    struct copy *copy = context;
    int rc = item->depth ? walk_ascend(&copy->dir_fd, &copy->entered[item->depth - 1]) : 0;
    if (rc == 0)
        rc = set_attributes(copy, item);
    return rc < 0 ? fail(copy, item, rc, err) : 0;
}

int duplicate_tree(const char *from, const char *to, unsigned flags, struct error *err)
{
    auto_free char *temporary = replace_temporary_path(to);
    struct copy copy = {to, temporary, flags & DUPLICATE_EXACT, AT_FDCWD};
    const struct walk_options options = {.on_item = on_item, .on_leave = on_leave};
    int rc = walk_tree(from, &options, &copy, err);
    fd_close(&copy.dir_fd);
    free(copy.entered);
    unsigned how = flags & DUPLICATE_OVERWRITE ? 0 : RENAME_NOREPLACE;
    if (rc == 0 && renameat2(AT_FDCWD, temporary, AT_FDCWD, to, how) < 0)
        rc = failure_describe(err, -errno, "write", to);
    if (rc < 0) {
        struct error ignored;
        (void)delete_tree(temporary, DELETE_FINISH | DELETE_OWN, &ignored);
    }
    return rc;
}
