#include "layout_tar.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024 };

struct layout_tar {
    const char *path;
    glob_t files; /* Each starts with the path and a slash. */
    size_t next;
    int fd; /* Of the file before `next`. */
    int64_t left_bytes;
    struct archive *archive;
    bool is_closed;
    struct buffer made;
    size_t given_bytes; /* Of `made`. */
    char space[CHUNK_BYTES];
};

static ssize_t on_write(struct archive *archive, void *context, const void *data, size_t size)
{
    (void)archive;
    struct layout_tar *tar = context;
    if (tar->is_closed)
        return -1;
    buffer_append(&tar->made, data, size);
    return (ssize_t)size;
}

/* Nothing else in the directory is the layout's. */
static int list_files(struct layout_tar *tar, struct error *err)
{
    static const char *const patterns[] = {"oci-layout", "index.json", "blobs/*/*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        auto_buffer struct buffer pattern = {0};
        for (const char *at = tar->path; *at; at++)
            buffer_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
        buffer_printf(&pattern, "/%s", patterns[i]);
        if (glob(pattern.data, i ? GLOB_APPEND : 0, NULL, &tar->files) != 0)
            return error_hint(
                err,
                error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is no OCI layout: it has no %s",
                             tar->path, patterns[i]),
                "For a root directory, use `tar -c -C DIR . | hutch image import NAME -`.");
    }
    return 0;
}

struct layout_tar *layout_tar_open(const char *path, struct error *err)
{
    struct layout_tar *tar = memory_alloc(sizeof(*tar));
    tar->path = path;
    tar->fd = -1;
    tar->archive = archive_write_new();
    if (!tar->archive || archive_write_set_format_pax_restricted(tar->archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(tar->archive, 0) != ARCHIVE_OK ||
        archive_write_open(tar->archive, tar, NULL, on_write, NULL) != ARCHIVE_OK)
        abort();
    if (list_files(tar, err) == 0)
        return tar;
    layout_tar_free(tar);
    return NULL;
}

static int begin_file(struct layout_tar *tar, const char *path, struct error *err)
{
    struct stat status;
    fd_close(&tar->fd);
    tar->fd = fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    if (tar->fd < 0 || fstat(tar->fd, &status) < 0)
        return error_set(err, tar->fd < 0 ? tar->fd : -errno, "read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is not a regular file", path);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        abort();
    const char *name = path + strlen(tar->path);
    archive_entry_set_pathname(entry, name + strspn(name, "/"));
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, tar->left_bytes = status.st_size);
    int written = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    return written < ARCHIVE_WARN ? error_set(err, -EINVAL, "put %s in a tar", path) : 0;
}

static int advance(struct layout_tar *tar, struct error *err)
{
    if (!tar->left_bytes && tar->next < tar->files.gl_pathc)
        return begin_file(tar, tar->files.gl_pathv[tar->next++], err);
    if (!tar->left_bytes) {
        tar->is_closed = archive_write_close(tar->archive) == ARCHIVE_OK;
        return tar->is_closed ? 0 : error_set(err, -EIO, "end a tar");
    }
    ssize_t got = read(tar->fd, tar->space, number_min((uint64_t)tar->left_bytes, CHUNK_BYTES));
    if (got <= 0 || archive_write_data(tar->archive, tar->space, (size_t)got) != got)
        return error_set(err, got < 0 ? -errno : -ENODATA, "read %s",
                         tar->files.gl_pathv[tar->next - 1]);
    tar->left_bytes -= got;
    return 0;
}

ssize_t layout_tar_read(void *context, char *space, size_t size, struct error *err)
{
    struct layout_tar *tar = context;
    while (tar->given_bytes == tar->made.size) {
        if (tar->is_closed)
            return 0;
        buffer_truncate(&tar->made, tar->given_bytes = 0);
        int rc = advance(tar, err);
        if (rc < 0)
            return rc;
    }
    size = number_min(size, tar->made.size - tar->given_bytes);
    memcpy(space, tar->made.data + tar->given_bytes, size);
    tar->given_bytes += size;
    return (ssize_t)size;
}

int layout_tar_write(const char *path, int fd, struct error *err)
{
    struct layout_tar *tar = layout_tar_open(path, err);
    auto_free char *space = memory_alloc(CHUNK_BYTES);
    ssize_t got = tar ? 1 : -EINVAL;
    while (got > 0) {
        got = layout_tar_read(tar, space, CHUNK_BYTES, err);
        int rc = got > 0 ? fd_write_all(fd, space, (size_t)got) : 0;
        if (rc < 0)
            got = error_set(err, rc, "write the archive");
    }
    layout_tar_free(tar);
    return (int)got;
}

void layout_tar_free(struct layout_tar *tar)
{
    if (!tar)
        return;
    /* Otherwise the rest of an unfinished file would be filled with zeroes, in memory. */
    tar->is_closed = true;
    (void)archive_write_free(tar->archive);
    globfree(&tar->files);
    fd_close(&tar->fd);
    buffer_free(&tar->made);
    free(tar);
}
