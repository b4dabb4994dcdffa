/* The walk holds one directory open, so no depth is too great, and it follows no symlink. */
#include "backup_format.h"
#include "backup_tree.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024 };

struct level {
    struct level *parent;
    struct stat status;
    struct buffer names; /* Each ends with a NUL. */
    size_t next;
};

struct saver {
    struct pack *pack;
    const char *path;
    struct buffer part;
    unsigned part_count;
    json_t *links; /* From an inode's number to how many of its names have been seen. */
    struct level *level;
    int dir_fd;
    int write_rc; /* A failure of the backup's output, which is described in `err`. */
    struct error *err;
};

static int write_part(struct saver *saver, const char *ending)
{
    auto_free char *name = ending ? memory_format("%s/%s", saver->path, ending)
                                  : memory_format("%s/%u", saver->path, saver->part_count++);
    saver->write_rc =
        pack_bytes(saver->pack, name, buffer_text(&saver->part), saver->part.size, saver->err);
    buffer_truncate(&saver->part, 0);
    return saver->write_rc;
}

/* A full part is written only when more comes, so the stream always ends in the last. */
static int put(struct saver *saver, const void *data, size_t size)
{
    int rc = saver->part.size + size > BACKUP_PART_BYTES ? write_part(saver, NULL) : 0;
    buffer_append(&saver->part, data, size);
    return rc;
}

static int put_record(struct saver *saver, enum tree_type type, const char *name,
                      const struct stat *status)
{
    bool is_shared = !S_ISDIR(status->st_mode) && status->st_nlink > 1;
    const struct tree_record record = {
        .type = type,
        .name_bytes = (uint8_t)strlen(name),
        .mode = htobe16(status->st_mode & ALLPERMS),
        .uid = htobe32(status->st_uid),
        .gid = htobe32(status->st_gid),
        .mtime_ns = htobe32((uint32_t)status->st_mtim.tv_nsec),
        .mtime_s = htobe64((uint64_t)status->st_mtime),
        .size_bytes = htobe64((uint64_t)status->st_size),
        .link = htobe64(is_shared ? status->st_ino : 0),
    };
    int rc = put(saver, &record, sizeof(record));
    return rc < 0 || !*name ? rc : put(saver, name, record.name_bytes);
}

static int put_extent(struct saver *saver, int fd, off_t start, off_t end)
{
    const struct tree_extent extent = {htobe64((uint64_t)start), htobe64((uint64_t)(end - start))};
    int rc = put(saver, &extent, sizeof(extent));
    auto_free char *space = memory_resize(NULL, CHUNK_BYTES, 1);
    while (rc == 0 && start < end) {
        ssize_t got = pread(fd, space, number_min((uint64_t)(end - start), CHUNK_BYTES), start);
        if (got <= 0)
            return got < 0 ? -errno : -ENODATA;
        rc = put(saver, space, (size_t)got);
        start += got;
    }
    return rc;
}

static int put_file(struct saver *saver, const char *name, const struct stat *status)
{
    auto_close int fd = fd_open_beneath(saver->dir_fd, name, O_RDONLY | O_NONBLOCK | O_NOATIME);
    int rc = fd < 0 ? fd : put_record(saver, TREE_FILE, name, status);
    for (off_t start = -1, end = 0; rc == 0 && start < end;) {
        rc = backup_next_extent(fd, status->st_size, &start, &end);
        if (rc == 0)
            rc = put_extent(saver, fd, start, end);
    }
    return rc;
}

static int put_symlink(struct saver *saver, const char *name, struct stat status)
{
    char target[PATH_MAX];
    status.st_size = readlinkat(saver->dir_fd, name, target, sizeof(target));
    int rc = status.st_size < 0 ? -errno : put_record(saver, TREE_SYMLINK, name, &status);
    return rc < 0 ? rc : put(saver, target, (size_t)status.st_size);
}

static int descend(struct saver *saver, const char *name)
{
    int fd = fd_open_beneath(saver->dir_fd, name, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return fd;
    fd_close(&saver->dir_fd);
    saver->dir_fd = fd;
    struct level *level = memory_alloc(sizeof(*level));
    level->parent = saver->level;
    saver->level = level;
    auto_closedir DIR *dir = fd_open_dir(fd, ".");
    if (!dir || fstat(fd, &level->status) < 0)
        return -errno;
    errno = 0;
    for (const struct dirent *entry; (entry = fd_next_entry(dir)); errno = 0)
        buffer_append(&level->names, entry->d_name, strlen(entry->d_name) + 1);
    return -errno;
}

static void drop_level(struct saver *saver)
{
    struct level *level = saver->level;
    saver->level = level->parent;
    buffer_free(&level->names);
    free(level);
}

/* A deletion moves directories, and ".." could then lead out of the tree. */
static int ascend(struct saver *saver)
{
    int rc = put_record(saver, TREE_LEAVE, "", &saver->level->status);
    drop_level(saver);
    if (rc < 0 || !saver->level)
        return rc;
    int fd = fd_open(saver->dir_fd, "..", O_PATH | O_DIRECTORY, 0);
    fd_close(&saver->dir_fd);
    saver->dir_fd = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    return status.st_ino == saver->level->status.st_ino ? 0 : -ESTALE;
}

/* Returns how many names of the file have been seen, with this one. */
static nlink_t count_name(struct saver *saver, const struct stat *status)
{
    if (status->st_nlink < 2)
        return 1;
    auto_free char *inode = memory_format("%ju", (uintmax_t)status->st_ino);
    json_int_t count = json_integer_value(json_object_get(saver->links, inode)) + 1;
    (void)json_object_set_new(saver->links, inode, json_integer(count));
    return (nlink_t)count;
}

/* An import makes no device or socket, so none is saved. */
static int visit(struct saver *saver, const char *name)
{
    struct stat status;
    if (fstatat(saver->dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode)) {
        int rc = put_record(saver, TREE_ENTER, name, &status);
        return rc < 0 ? rc : descend(saver, name);
    }
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode) && !S_ISFIFO(status.st_mode))
        return 0;
    nlink_t seen = count_name(saver, &status);
    if (seen > 1)
        return put_record(saver, seen < status.st_nlink ? TREE_LINK : TREE_LAST_LINK, name,
                          &status);
    if (S_ISFIFO(status.st_mode))
        return put_record(saver, TREE_FIFO, name, &status);
    return S_ISLNK(status.st_mode) ? put_symlink(saver, name, status)
                                   : put_file(saver, name, &status);
}

static int walk(struct saver *saver)
{
    int rc = descend(saver, saver->path);
    while (rc == 0 && saver->level) {
        struct level *level = saver->level;
        const char *name = buffer_text(&level->names) + level->next;
        level->next += strlen(name) + 1;
        rc = *name ? visit(saver, name) : ascend(saver);
    }
    while (saver->level)
        drop_level(saver);
    return rc;
}

/* The launcher renames a tree before it deletes any of it. So one that still has its name was read
 * whole, unless it had been renamed already. */
static int finish(struct saver *saver, int state_fd, int rc)
{
    if (saver->write_rc < 0)
        return saver->write_rc;
    if (rc == -ENOENT || rc == -ESTALE ||
        (faccessat(state_fd, saver->path, F_OK, AT_EACCESS) < 0 && errno == ENOENT)) {
        buffer_truncate(&saver->part, 0);
        return saver->part_count ? write_part(saver, BACKUP_PART_GONE) : 0;
    }
    return rc < 0 ? error_set(saver->err, rc, "read %s in the state directory", saver->path)
                  : write_part(saver, BACKUP_PART_LAST);
}

int backup_tree_save(struct pack *pack, int state_fd, const char *path, struct error *err)
{
    json_auto_t *links = json_object();
    struct saver saver = {pack, path, .links = links, .err = err};
    saver.dir_fd = fd_open(state_fd, ".", O_PATH | O_DIRECTORY, 0);
    int rc = finish(&saver, state_fd, saver.dir_fd < 0 ? saver.dir_fd : walk(&saver));
    fd_close(&saver.dir_fd);
    buffer_free(&saver.part);
    return rc;
}
