/* Every name is made anew, by a call that fails if it exists. So the file whose attributes are then
 * set is the one just made, and no symlink is followed. */
#include "backup_tree.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/tree.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beside the tree. Each file that has more names to come has one in here, which is its number. */
#define LINKS "links"

enum { CHUNK_BYTES = 256 * 1024 };

struct loader {
    tree_source *source;
    void *context;
    int source_rc; /* Its failure, which is described in `err`. */
    struct error *err;
    int dir_fd;
    int links_fd;
    size_t depth;
    struct tree_record record;
    char name[NAME_MAX + 1];
    char space[CHUNK_BYTES];
};

static int take(struct loader *loader, void *space, size_t size)
{
    return loader->source_rc = loader->source(loader->context, space, size, loader->err);
}

static int take_text(struct loader *loader, char *text, size_t size)
{
    int rc = take(loader, text, size);
    text[size] = '\0';
    return rc < 0 ? rc : strlen(text) == size ? 0 : -EBADMSG;
}

/* The owner first, since changing it clears the setuid bit. */
static int set_attributes(const struct loader *loader, const char *name)
{
    const struct tree_record *record = &loader->record;
    struct timespec time = {(time_t)be64toh(record->mtime_s), be32toh(record->mtime_ns)};
    int fd = loader->dir_fd;
    if (fchownat(fd, name, be32toh(record->uid), be32toh(record->gid), AT_SYMLINK_NOFOLLOW) < 0 ||
        (record->type != TREE_SYMLINK && fchmodat(fd, name, be16toh(record->mode), 0) < 0) ||
        utimensat(fd, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return 0;
}

static int move_to(struct loader *loader, const char *name)
{
    int fd = fd_open(loader->dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
    fd_close(&loader->dir_fd);
    loader->dir_fd = fd;
    return fd < 0 ? fd : 0;
}

static int enter(struct loader *loader, const char *name)
{
    loader->depth++;
    return mkdirat(loader->dir_fd, name, 0700) < 0 ? -errno : move_to(loader, name);
}

static int leave(struct loader *loader)
{
    loader->depth--;
    int rc = set_attributes(loader, ".");
    return rc < 0 ? rc : move_to(loader, "..");
}

static int fill(struct loader *loader, int fd, uint64_t file_bytes)
{
    for (;;) {
        struct tree_extent extent;
        int rc = take(loader, &extent, sizeof(extent));
        if (rc < 0 || !extent.size_bytes)
            return rc;
        uint64_t offset = be64toh(extent.offset);
        uint64_t left = be64toh(extent.size_bytes);
        if (offset > file_bytes || left > file_bytes - offset)
            return -EBADMSG;
        rc = lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : 0;
        for (size_t step = 0; rc == 0 && left; left -= step) {
            step = number_min(left, CHUNK_BYTES);
            rc = take(loader, loader->space, step);
            if (rc == 0)
                rc = fd_write_all(fd, loader->space, step);
        }
        if (rc < 0)
            return rc;
    }
}

static int make_file(struct loader *loader, uint64_t size_bytes)
{
    auto_close int fd = fd_open(loader->dir_fd, loader->name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return fd;
    return ftruncate(fd, (off_t)size_bytes) < 0 ? -errno : fill(loader, fd, size_bytes);
}

static int make_symlink(struct loader *loader, uint64_t size_bytes)
{
    int rc = size_bytes < PATH_MAX ? take_text(loader, loader->space, size_bytes) : -EBADMSG;
    return rc < 0 ? rc : symlinkat(loader->space, loader->dir_fd, loader->name) < 0 ? -errno : 0;
}

static int make_new(struct loader *loader, const char *number)
{
    const struct tree_record *record = &loader->record;
    int rc = -EBADMSG;
    if (record->type == TREE_FILE)
        rc = make_file(loader, be64toh(record->size_bytes));
    else if (record->type == TREE_SYMLINK)
        rc = make_symlink(loader, be64toh(record->size_bytes));
    else if (record->type == TREE_FIFO)
        rc = mkfifoat(loader->dir_fd, loader->name, 0600) < 0 ? -errno : 0;
    if (rc == 0 && record->link &&
        linkat(loader->dir_fd, loader->name, loader->links_fd, number, 0) < 0)
        return -errno;
    return rc < 0 ? rc : set_attributes(loader, loader->name);
}

/* The last name is moved, since a file may have as many as the filesystem allows. */
static int make(struct loader *loader)
{
    auto_free char *number = memory_format("%ju", (uintmax_t)loader->record.link);
    int done = 0;
    if (loader->record.type == TREE_LINK)
        done = linkat(loader->links_fd, number, loader->dir_fd, loader->name, 0);
    else if (loader->record.type == TREE_LAST_LINK)
        done = renameat2(loader->links_fd, number, loader->dir_fd, loader->name, RENAME_NOREPLACE);
    else
        return make_new(loader, number);
    return done < 0 ? -errno : 0;
}

/* No call makes the names "", "." and "..". */
static int apply_record(struct loader *loader)
{
    int rc = take(loader, &loader->record, sizeof(loader->record));
    if (rc == 0)
        rc = take_text(loader, loader->name, loader->record.name_bytes);
    if (rc < 0 || strchr(loader->name, '/'))
        return rc < 0 ? rc : -EBADMSG;
    if (loader->record.type == TREE_LEAVE)
        return leave(loader);
    return loader->record.type == TREE_ENTER ? enter(loader, loader->name) : make(loader);
}

int backup_tree_load(tree_source *source, void *context, int dir_fd, const char *path,
                     struct error *err)
{
    auto_close int links_fd =
        mkdirat(dir_fd, LINKS, 0700) < 0 ? -errno : fd_open(dir_fd, LINKS, O_PATH | O_DIRECTORY, 0);
    auto_free struct loader *loader = memory_alloc(sizeof(*loader));
    loader->source = source;
    loader->context = context;
    loader->err = err;
    loader->links_fd = links_fd;
    loader->dir_fd = fd_open(dir_fd, ".", O_PATH | O_DIRECTORY, 0);
    int rc = links_fd < 0 ? links_fd : enter(loader, path);
    while (rc == 0 && loader->depth)
        rc = apply_record(loader);
    fd_close(&loader->dir_fd);
    int removed = tree_remove(dir_fd, LINKS);
    rc = rc < 0 ? rc : removed;
    if (loader->source_rc < 0 || rc == 0)
        return loader->source_rc;
    if (rc == -EBADMSG || rc == -EEXIST || rc == -ENOENT || rc == -EINVAL)
        return -EBADMSG;
    return error_set(err, rc, "make %s", path);
}
