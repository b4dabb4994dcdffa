/* `hutch backup`. The databases go first. Every row in them had its file by then, so a file that is
 * missing later has been deleted, and the restored daemon drops its row. A file that came later has
 * no row, and is swept. */
#include "archive_output.h"
#include "backup_format.h"
#include "backup_pack.h"
#include "backup_tree.h"
#include "endpoint.h"
#include "output.h"
#include "verbs.h"

#include "hutch/base/fd.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_COPIES = 16 };

struct backup {
    struct client *client; /* NULL if no daemon runs. */
    int state_fd;
    struct pack *pack;
};

static const struct option_group backup_options = {
    "Options",
    (const struct option_row[]){
        {"no-sessions", 0, OPTION_FLAG, "no_sessions", NULL, "Leave out the sessions' disks"},
        {"no-volumes", 0, OPTION_FLAG, "no_volumes", NULL, "Leave out the volumes"},
        {"no-images", 0, OPTION_FLAG, "no_images", NULL, "Leave out the images' files"},
        {0},
    },
};

/* The loop, which faces the network, writes in `loop`. Root follows none of its symlinks, and waits
 * for none of its FIFOs. */
static int open_file(const struct backup *backup, const char *path)
{
    if (strncmp(path, "loop/", strlen("loop/")) == 0)
        return fd_open_beneath(backup->state_fd, path, O_RDONLY | O_NONBLOCK);
    return fd_open(backup->state_fd, path, O_RDONLY | O_NONBLOCK, 0);
}

static int list_files(const struct backup *backup, const char *directory, json_t *names,
                      struct error *err)
{
    auto_free char *path = memory_format("%s/.", directory);
    auto_closedir DIR *dir = fd_open_dir(backup->state_fd, path);
    if (!dir)
        return error_set(err, -errno, "list %s in the state directory", directory);
    errno = 0;
    for (struct dirent *entry; (entry = fd_next_entry(dir)); errno = 0) {
        auto_free char *name = memory_format("%s/%s", directory, entry->d_name);
        if (backup_kind_of(name) != BACKUP_UNKNOWN)
            (void)json_array_append_new(names, json_string(name));
    }
    return errno ? error_set(err, -errno, "list %s in the state directory", directory) : 0;
}

/* `fd` is what opening the file gave. */
static int add_unless_gone(const struct backup *backup, const char *name, int fd, struct error *err)
{
    if (fd < 0)
        return fd == -ENOENT ? 0 : error_set(err, fd, "open %s in the state directory", name);
    return pack_file(backup->pack, name, fd, err);
}

static int add_file(const struct backup *backup, const char *name, struct error *err)
{
    auto_close int fd = open_file(backup, name);
    return add_unless_gone(backup, name, fd, err);
}

/* Once it has no name, its room is freed however this command ends. */
static int take_copy(const struct backup *backup, const json_t *file, struct error *err)
{
    const char *path = client_text(file, "path");
    auto_free char *directory = memory_format("%.*s", (int)(basename(path) - path), path);
    enum backup_kind kind = backup_kind_of(client_text(file, "name"));
    if (!(kind == BACKUP_DATABASE && strcmp(directory, "loop/copies/") == 0) &&
        !((kind == BACKUP_DISK || kind == BACKUP_VOLUME) &&
          backup_kind_of(path) == BACKUP_SNAPSHOT))
        return error_refuse(err, ERROR_INTERNAL, "the daemon's copy '%s' is out of place", path);
    auto_close int dir_fd = open_file(backup, directory);
    auto_close int fd =
        dir_fd < 0 ? dir_fd : fd_open_beneath(dir_fd, basename(path), O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return error_set(err, fd, "open the daemon's copy %s", path);
    (void)unlinkat(dir_fd, basename(path), 0);
    return take_fd(&fd);
}

/* All are taken before any is written, since the daemon holds them only for a while. */
static int add_copies(const struct backup *backup, const json_t *reply, struct error *err)
{
    const json_t *files = json_object_get(reply, "files");
    size_t count = json_array_size(files);
    if (!count || count > MAX_COPIES)
        return error_refuse(err, ERROR_INTERNAL, "the daemon made %zu copies", count);
    int fds[MAX_COPIES];
    int rc = 0;
    for (size_t i = 0; i < count; i++)
        rc = fds[i] = rc < 0 ? rc : take_copy(backup, json_array_get(files, i), err);
    for (size_t i = 0; i < count; i++) {
        if (rc >= 0)
            rc =
                pack_file(backup->pack, client_text(json_array_get(files, i), "name"), fds[i], err);
        fd_close(&fds[i]);
    }
    return rc;
}

/* A loop device holds this lock for as long as the disk is mounted. */
static int add_idle_disk(const struct backup *backup, const char *name, const char *kind,
                         struct error *err)
{
    auto_close int fd = open_file(backup, name);
    if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0)
        return error_hint(err,
                          error_refuse(err, ERROR_CONFLICT,
                                       "it is still running, and no daemon is there to copy its "
                                       "disk"),
                          "Start hutchd, or give --no-%ss.", kind);
    return add_unless_gone(backup, name, fd, err);
}

/* `kind` is "session" or "volume". Returns 1, or 0 if it has gone. */
static int add_disk(const struct backup *backup, const char *name, const char *kind,
                    const char *route, struct error *err)
{
    json_auto_t *body = json_pack("{ss}", kind, basename(name));
    json_auto_t *reply = NULL;
    struct request request = {"POST", NULL, route, .body = body};
    int rc = backup->client ? client_call(backup->client, &request, &reply, err)
                            : add_idle_disk(backup, name, kind, err);
    if (rc < 0 && (err->code == ERROR_NOT_FOUND || err->code == ERROR_SESSION_ENDED))
        return 0;
    if (rc >= 0 && reply)
        rc = add_copies(backup, reply, err);
    return rc < 0 ? error_wrap(err, rc, "%s %s", kind, basename(name)) : 1;
}

/* The origin is opened first. It goes only when the session ends, and then there is no copy. */
static int add_session(const struct backup *backup, const char *name, struct error *err)
{
    auto_free char *origin = memory_format("origins/%s", basename(name));
    auto_close int origin_fd = open_file(backup, origin);
    int rc = add_disk(backup, name, "session", "/v1/backup/disk", err);
    return rc <= 0 ? rc : add_unless_gone(backup, origin, origin_fd, err);
}

static int add_named(const struct backup *backup, const char *name, struct error *err)
{
    enum backup_kind kind = backup_kind_of(name);
    if (kind == BACKUP_IMAGE)
        return backup_tree_save(backup->pack, backup->state_fd, name, err);
    if (kind == BACKUP_VOLUME)
        return add_disk(backup, name, "volume", "/v1/backup/volume", err);
    return (kind == BACKUP_DISK ? add_session : add_file)(backup, name, err);
}

/* A state directory that only an older daemon has used has no place for images or volumes. */
static int list_if_there(const struct backup *backup, const char *directory, json_t *names,
                         struct error *err)
{
    int rc = list_files(backup, directory, names, err);
    return rc == -ENOENT ? 0 : rc;
}

static int add_all(const struct backup *backup, const struct arguments *arguments,
                   struct error *err)
{
    json_auto_t *names = json_pack("[s]", "admin.key");
    json_auto_t *reply = NULL;
    struct request request = {"POST", NULL, "/v1/backup/databases"};
    int rc = backup->client ? client_call(backup->client, &request, &reply, err)
                            : list_files(backup, "loop", names, err);
    if (rc >= 0 && reply)
        rc = add_copies(backup, reply, err);
    if (rc >= 0)
        rc = list_files(backup, "snapshots", names, err);
    if (rc >= 0 && !options_flag(arguments, "no_sessions"))
        rc = list_files(backup, "disks", names, err);
    if (rc >= 0 && !options_flag(arguments, "no_images"))
        rc = list_if_there(backup, "images", names, err);
    if (rc >= 0 && !options_flag(arguments, "no_volumes"))
        rc = list_if_there(backup, "volumes", names, err);
    for (size_t i = 0; i < json_array_size(names) && rc >= 0; i++)
        rc = add_named(backup, json_string_value(json_array_get(names, i)), err);
    if (rc >= 0 && !json_object_get(backup->pack->files, BACKUP_MAIN_DATABASE))
        return error_refuse(err, ERROR_NOT_FOUND, "the state directory has no database");
    return rc;
}

static int write_backup(struct client *client, int state_fd, const struct arguments *arguments,
                        struct error *err)
{
    auto_archive_output struct archive_output output = ARCHIVE_OUTPUT_NONE;
    auto_pack struct pack pack = {0};
    int rc = archive_output_open(&output, arguments->operands[0], err);
    if (rc >= 0)
        rc = pack_begin(&pack, output.fd, err);
    if (rc >= 0)
        rc = add_all(&(struct backup){client, state_fd, &pack}, arguments, err);
    if (rc >= 0)
        rc = pack_finish(&pack, err);
    if (rc >= 0)
        rc = archive_output_finish(&output, err);
    return rc < 0 ? rc
                  : backup_report("backed up", pack.files, options_flag(arguments, "json"), err);
}

static int backup_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    if (strcmp(arguments->operands[0], "-") == 0 && options_flag(arguments, "json"))
        return usage_refuse(err, "--json and - cannot both have standard output");
    const char *path = endpoint_state_dir(options_text(arguments, "state_dir"));
    if (!path)
        return usage_refuse(err, "HUTCH_URL is set, but a backup is taken on the daemon's host: "
                                 "give --state-dir there");
    auto_close int state_fd = fd_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    auto_close int lock_fd = state_fd < 0 ? state_fd : fd_open(state_fd, "lock", O_RDONLY, 0);
    if (lock_fd < 0)
        return error_hint(err, error_set(err, lock_fd, "open the state directory %s", path), "%s",
                          lock_fd == -EACCES ? "Run hutch with sudo."
                                             : "Name the daemon's with --state-dir.");
    /* If no daemon has the lock, none can start while this command does. */
    bool is_idle = flock(lock_fd, LOCK_SH | LOCK_NB) == 0;
    /* It may be one that the daemon has left behind for another `state_dir`. */
    if (is_idle)
        output_note("no daemon is using %s; its files are read in place", path);
    return write_backup(is_idle ? NULL : client, state_fd, arguments, err);
}

const struct verb verb_backup = {
    .name = "backup",
    .synopsis = "[OPTIONS] FILE",
    .summary = "Save the records, images, snapshots, sessions and volumes to a tar file",
    .details =
        "Run it as root on the daemon's host. The daemon may be serving or stopped. FILE holds\n"
        "secrets, and - is standard output.\n\n"
        "  hutch backup - | zstd > hutch.tar.zst\n",
    .groups = (const struct option_group *const[]){&backup_options, NULL},
    .min_operands = 1,
    .max_operands = 1,
    .run = backup_main,
};
