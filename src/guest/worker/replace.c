#include "replace.h"

#include "content.h"
#include "failure.h"
#include "path.h"

#include "hutch/base/fd.h"
#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char temporary_prefix[] = ".hutch";

char *replace_temporary_path(const char *path)
{
    char name[ID_SIZE];
    auto_free char *directory = path_parent(path);
    id_make(name, temporary_prefix);
    return path_join(directory, name);
}

bool replace_is_temporary(const char *path)
{
    return id_matches(strrchr(path, '/') + 1, temporary_prefix);
}

static char *descriptor_path(int fd)
{
    return memory_format("/proc/self/fd/%d", fd);
}

/* A file with no name is not left behind even by SIGKILL. An overlay has none before Linux 6.10,
 * and naming one later takes its link in /proc. */
static int open_nameless(const char *target, mode_t mode)
{
    struct stat status;
    auto_free char *directory = path_parent(target);
    auto_close int fd = fd_open(AT_FDCWD, directory, O_TMPFILE | O_WRONLY, mode);
    if (fd < 0)
        return fd;
    auto_free char *link = descriptor_path(fd);
    return stat(link, &status) < 0 ? -errno : take_fd(&fd);
}

static int open_temporary(struct replacement *replacement)
{
    /* Nobody else may read the new bytes before the file has its final mode. */
    mode_t mode = replacement->exists || replacement->mode != WORKER_NO_MODE ? 0600 : 0666;
    int fd = open_nameless(replacement->target, mode);
    if (fd >= 0)
        return fd;
    auto_free char *temporary = replace_temporary_path(replacement->target);
    fd = fd_open(AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (fd >= 0)
        replacement->temporary = take_ptr(&temporary);
    return fd;
}

/* A rename asks only for the directory's permission, but a caller expects the file's to count. */
static int check_existing(const struct replacement *replacement, struct error *err)
{
    const char *target = replacement->target;
    if (!S_ISREG(replacement->old.st_mode))
        return failure_wrong_type(
            err, S_ISDIR(replacement->old.st_mode) ? ERROR_CONFLICT : ERROR_INVALID_ARGUMENT,
            "write", target, replacement->old.st_mode, S_IFREG);
    if (access(target, W_OK) < 0)
        return failure_describe(err, -errno, "write", target);
    int rc = path_check_removable(target);
    if (rc < 0)
        return error_hint(err, failure_describe(err, rc, "replace", target),
                          "A file is written by replacing it, which its directory must allow. A "
                          "command can write it in place.");
    return 0;
}

int replace_begin(struct replacement *replacement, const char *target, uint32_t mode,
                  struct error *err)
{
    replacement->target = target;
    replacement->mode = mode;
    replacement->exists = lstat(target, &replacement->old) == 0;
    if (!replacement->exists && errno != ENOENT && errno != ENOTDIR)
        return failure_describe(err, -errno, "write", target);
    int rc = replacement->exists ? check_existing(replacement, err)
                                 : parents_make_above(&replacement->parents, target, err);
    if (rc < 0)
        return rc;
    /* A name that is too long shows only once its directory exists. */
    if (replacement->parents.count && access(target, F_OK) < 0 && errno != ENOENT)
        return failure_describe(err, -errno, "write", target);
    replacement->fd = open_temporary(replacement);
    return replacement->fd < 0 ? failure_describe(err, replacement->fd, "write", target) : 0;
}

void replace_inherit(struct replacement *replacement, const struct stat *status)
{
    replacement->exists = true;
    replacement->old = *status;
    replacement->mode = WORKER_NO_MODE;
}

/* The owner first, because changing it clears the set-id bits, as writing does. */
static int set_attributes(const struct replacement *replacement)
{
    const struct stat *old = &replacement->old;
    uint32_t mode = replacement->mode;
    if (replacement->exists && replacement->changes_owner) {
        mode = mode == WORKER_NO_MODE ? old->st_mode & ACCESSPERMS : mode;
    } else if (replacement->exists) {
        bool owner_kept = fchown(replacement->fd, old->st_uid, old->st_gid) == 0;
        if (!owner_kept && fchown(replacement->fd, (uid_t)-1, old->st_gid) < 0 && errno != EPERM &&
            errno != EINVAL)
            return -errno;
        if (mode == WORKER_NO_MODE)
            mode = old->st_mode & (owner_kept ? ALLPERMS : ACCESSPERMS);
    }
    return mode != WORKER_NO_MODE && fchmod(replacement->fd, mode) < 0 ? -errno : 0;
}

/* A link cannot replace a file, so it goes to a temporary name unless the target is free. */
static int put_in_place(struct replacement *replacement)
{
    if (replacement->temporary && replacement->announces &&
        link(replacement->temporary, replacement->target) == 0) {
        (void)unlink(replacement->temporary);
        free(take_ptr(&replacement->temporary));
        return 0;
    }
    if (!replacement->temporary) {
        auto_free char *nameless = descriptor_path(replacement->fd);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, replacement->target, AT_SYMLINK_FOLLOW) == 0)
            return 0;
        if (errno != EEXIST)
            return -errno;
        auto_free char *temporary = replace_temporary_path(replacement->target);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) < 0)
            return -errno;
        replacement->temporary = take_ptr(&temporary);
    }
    if (rename(replacement->temporary, replacement->target) < 0)
        return -errno;
    free(take_ptr(&replacement->temporary));
    return 0;
}

/* inotify reports a change of both times as one of attributes, and of the second as a write. */
static void announce(const char *path)
{
    static const struct timespec written[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    (void)utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    (void)utimensat(AT_FDCWD, path, written, AT_SYMLINK_NOFOLLOW);
}

int replace_commit(struct replacement *replacement, struct error *err)
{
    /* A directory with only a nameless file in it looks empty, so another call that made it and
     * then failed may have removed it. */
    int rc = parents_make_above(&replacement->parents, replacement->target, err);
    if (rc < 0)
        return rc;
    rc = set_attributes(replacement);
    if (rc == 0)
        rc = put_in_place(replacement);
    /* A program cannot be run while it is open for writing. */
    fd_close(&replacement->fd);
    if (rc < 0)
        return failure_describe(err, rc, "write", replacement->target);
    if (replacement->announces && !replacement->exists)
        announce(replacement->target);
    parents_keep(&replacement->parents);
    return 0;
}

void replace_end(struct replacement *replacement)
{
    if (replacement->temporary)
        (void)unlink(replacement->temporary);
    free(take_ptr(&replacement->temporary));
    parents_undo(&replacement->parents);
    fd_close(&replacement->fd);
}

int replace_whole(const char *path, uint32_t mode, const char *data, size_t size, struct error *err)
{
    auto_replacement struct replacement file = {.fd = -1};
    int rc = replace_begin(&file, path, mode, err);
    if (rc < 0)
        return rc;
    rc = content_write(file.fd, data, size);
    return rc < 0 ? failure_describe(err, rc, "write", path) : replace_commit(&file, err);
}
