/* `hutch restore`. The files are unpacked into a directory that no daemon looks at, and moved into
 * place once all have matched the manifest. They are root's: a daemon that starts hands over to the
 * loop what is the loop's. */
#include "backup_format.h"
#include "backup_unpack.h"
#include "ending.h"
#include "endpoint.h"
#include "verbs.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK "lock"
#define STAGING "restoring"
/* It tells the first daemon to make the rows agree with the files. */
#define MARKER "loop/restored"

/* In the order in which they are moved. The database is last, so no row comes before its file. */
static const struct {
    const char *name;
    mode_t directory_mode; /* 0 for a file. */
} parts[] = {
    {"admin.key"},     {"snapshots", 0750}, {"disks", 0750}, {"origins", 0750},
    {"volumes", 0750}, {"images", 0700},    {"loop", 0700},
};

struct target {
    const char *path;
    int fd;
    int lock_fd;
    bool made_directory;
    bool made_lock;
    bool is_claimed; /* It is locked, and all that is in it is this command's. */
};

/* A restore that was killed leaves the first two, and a new filesystem has the third. */
static int check_empty(const struct target *target, struct error *err)
{
    auto_closedir DIR *dir = fd_open_dir(target->fd, ".");
    if (!dir)
        return error_set(err, -errno, "list %s", target->path);
    for (struct dirent *entry; (entry = fd_next_entry(dir));)
        if (strcmp(entry->d_name, LOCK) != 0 && strcmp(entry->d_name, STAGING) != 0 &&
            strcmp(entry->d_name, "lost+found") != 0)
            return error_hint(err,
                              error_refuse(err, ERROR_CONFLICT, "%s is not empty: it has '%s'",
                                           target->path, entry->d_name),
                              "Move it aside, or name another directory with --state-dir.");
    return 0;
}

static int take_lock(struct target *target, struct error *err)
{
    target->lock_fd = fd_open(target->fd, LOCK, O_RDONLY | O_CREAT | O_EXCL, 0600);
    bool is_new = target->lock_fd >= 0;
    if (target->lock_fd == -EEXIST)
        target->lock_fd = fd_open(target->fd, LOCK, O_RDONLY, 0);
    if (target->lock_fd < 0)
        return error_set(err, target->lock_fd, "lock %s", target->path);
    if (flock(target->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_hint(
            err,
            error_refuse(err, ERROR_CONFLICT,
                         "%s is in use by a daemon, a backup or another restore", target->path),
            "Restore into a new directory, or stop the daemon and move this one aside.");
    target->made_lock = is_new;
    return 0;
}

static int claim(struct target *target, struct error *err)
{
    target->made_directory = mkdir(target->path, 0755) == 0;
    if (!target->made_directory && errno != EEXIST)
        return error_set(err, -errno, "make the state directory %s", target->path);
    target->fd = fd_open(AT_FDCWD, target->path, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    if (target->fd < 0 || fstat(target->fd, &status) < 0)
        return error_set(err, target->fd < 0 ? target->fd : -errno, "open %s", target->path);
    if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_hint(
            err,
            error_refuse(err, ERROR_FORBIDDEN, "others than root can write to %s", target->path),
            "Name a directory that does not exist yet, or one that is root's alone.");
    int rc = take_lock(target, err);
    if (rc == 0)
        rc = check_empty(target, err);
    target->is_claimed = rc == 0;
    return rc;
}

static void undo(const struct target *target)
{
    if (target->is_claimed) {
        for (size_t i = COUNT_OF(parts); i-- > 0;)
            (void)tree_remove(target->fd, parts[i].name);
        (void)tree_remove(target->fd, STAGING);
    }
    if (target->made_lock)
        (void)unlinkat(target->fd, LOCK, 0);
    if (target->made_directory)
        (void)rmdir(target->path);
}

static int make_staging(int state_fd)
{
    (void)tree_remove(state_fd, STAGING);
    if (mkdirat(state_fd, STAGING, 0700) < 0)
        return -errno;
    auto_close int fd = fd_open(state_fd, STAGING, O_PATH | O_DIRECTORY, 0);
    for (size_t i = 0; i < COUNT_OF(parts) && fd >= 0; i++)
        if (parts[i].directory_mode && mkdirat(fd, parts[i].name, parts[i].directory_mode) < 0)
            return -errno;
    auto_close int marker_fd = fd < 0 ? fd : fd_open(fd, MARKER, O_WRONLY | O_CREAT, 0600);
    return marker_fd < 0 ? marker_fd : take_fd(&fd);
}

static int sync_path(int dir_fd, const char *path)
{
    auto_close int fd = fd_open(dir_fd, path, O_RDONLY, 0);
    return fd < 0 ? fd : fsync(fd) < 0 ? -errno : 0;
}

/* A backup has no admin key if its state directory had none. */
static int move_into_place(int staging_fd, int state_fd)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        int rc = sync_path(staging_fd, parts[i].name);
        if (rc == 0 && renameat(staging_fd, parts[i].name, state_fd, parts[i].name) < 0)
            rc = -errno;
        if (rc < 0 && (rc != -ENOENT || parts[i].directory_mode))
            return rc;
    }
    if (unlinkat(state_fd, STAGING, AT_REMOVEDIR) < 0 || fsync(state_fd) < 0)
        return -errno;
    return sync_path(state_fd, "..");
}

static int fill(const struct target *target, struct unpack_source source, json_t **files,
                struct error *err)
{
    auto_close int staging_fd = make_staging(target->fd);
    if (staging_fd < 0)
        return error_set(err, staging_fd, "make directories in %s", target->path);
    int rc = unpack_all(source, staging_fd, files, err);
    if (rc < 0)
        return rc;
    rc = move_into_place(staging_fd, target->fd);
    return rc < 0 ? error_set(err, rc, "move the files into %s", target->path) : 0;
}

/* Returns a descriptor that is readable while a signal that ends us waits. */
static int hold_signals(sigset_t *before)
{
    sigset_t held;
    ending_signals(&held);
    (void)sigprocmask(SIG_BLOCK, &held, before);
    return signalfd(-1, &held, SFD_CLOEXEC);
}

/* A signal ends the command only once it has cleared up. */
static int restore(const char *path, struct unpack_source source, json_t **files, struct error *err)
{
    sigset_t before;
    auto_close int signal_fd = hold_signals(&before);
    struct target target = {path, -1, -1};
    source.cancel_fd = signal_fd;
    (void)umask(022);
    int rc = claim(&target, err);
    if (rc == 0)
        rc = fill(&target, source, files, err);
    if (rc < 0)
        undo(&target);
    fd_close(&target.lock_fd);
    fd_close(&target.fd);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return rc;
}

static int restore_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    (void)client;
    const char *path = endpoint_state_dir(options_text(arguments, "state_dir"));
    const char *file = arguments->operands[0];
    bool is_piped = strcmp(file, "-") == 0;
    if (!path)
        return usage_refuse(err, "HUTCH_URL is set, but a restore is made on the daemon's host: "
                                 "give --state-dir there");
    if (is_piped && isatty(STDIN_FILENO))
        return usage_refuse(err, "a backup is not read from a terminal");
    if (geteuid() != 0)
        return error_hint(err, error_refuse(err, ERROR_FORBIDDEN, "only root can restore"),
                          "Run hutch with sudo.");
    auto_close int fd = is_piped ? -1 : fd_open(AT_FDCWD, file, O_RDONLY, 0);
    if (!is_piped && fd < 0)
        return error_set(err, fd, "open %s", file);
    struct unpack_source source = {is_piped ? STDIN_FILENO : fd,
                                   is_piped ? "standard input" : file};
    json_auto_t *files = NULL;
    int rc = restore(path, source, &files, err);
    return rc < 0 ? rc : backup_report("restored", files, options_flag(arguments, "json"), err);
}

const struct verb verb_restore = {
    .name = "restore",
    .synopsis = "[OPTIONS] FILE",
    .summary = "Fill an empty state directory from a backup",
    .details =
        "Run it as root, and then start hutchd. FILE may be - for standard input. Restore only\n"
        "a backup that you trust: root mounts the disks in it.\n\n"
        "  zstd -dc hutch.tar.zst | hutch restore -\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = restore_main,
};
