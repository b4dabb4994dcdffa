#include "backup_pack.h"

#include "backup_format.h"

#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/version.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024 };

static int fail(const struct pack *pack, struct error *err)
{
    int number = archive_errno(pack->archive);
    return error_set(err, number > 0 ? -number : -EIO, "write the backup");
}

static struct archive_entry *entry_new(const char *name, off_t size_bytes)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        abort();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, size_bytes);
    return entry;
}

/* Takes the entry. */
static int put_header(struct pack *pack, struct archive_entry *entry, struct error *err)
{
    int rc = archive_write_header(pack->archive, entry) == ARCHIVE_OK ? 0 : fail(pack, err);
    archive_entry_free(entry);
    return rc;
}

static int put_data(struct pack *pack, const void *data, size_t size, struct error *err)
{
    return archive_write_data(pack->archive, data, size) == (ssize_t)size ? 0 : fail(pack, err);
}

struct extent {
    off_t start;
    off_t end;
};

/* The last one ends where the file does, and may be empty. The holes are looked for only once,
 * since reading a file can turn its unwritten extents into data. */
static int map_file(int fd, off_t size_bytes, struct buffer *extents)
{
    for (struct extent extent = {0}; extent.end < size_bytes;) {
        int rc = backup_next_extent(fd, size_bytes, &extent.start, &extent.end);
        if (rc < 0)
            return rc;
        buffer_append(extents, &extent, sizeof(extent));
    }
    return 0;
}

/* libarchive wants to be given the bytes of a hole too, and does not look at them. */
static int put_hole(struct pack *pack, off_t size_bytes, struct error *err)
{
    int rc = 0;
    if (size_bytes)
        memset(pack->space, 0, number_min((uint64_t)size_bytes, CHUNK_BYTES));
    for (; size_bytes > 0 && rc == 0; size_bytes -= CHUNK_BYTES)
        rc = put_data(pack, pack->space, number_min((uint64_t)size_bytes, CHUNK_BYTES), err);
    return rc;
}

static int put_extent(struct pack *pack, const char *name, int fd, struct extent extent,
                      struct checksum *checksum, struct error *err)
{
    int rc = 0;
    for (off_t at = extent.start; at < extent.end && rc == 0;) {
        size_t wanted = number_min((uint64_t)(extent.end - at), CHUNK_BYTES);
        ssize_t got = pread(fd, pack->space, wanted, at);
        if (got <= 0)
            return error_set(err, got < 0 ? -errno : -ENODATA, "read %s", name);
        checksum_add(checksum, (uint64_t)at, pack->space, (size_t)got);
        rc = put_data(pack, pack->space, (size_t)got, err);
        at += got;
    }
    return rc;
}

static bool may_be_torn(const struct stat *file)
{
    struct timespec uptime = {0};
    (void)clock_gettime(CLOCK_BOOTTIME, &uptime);
    return (file->st_mode & ALLPERMS) == BACKUP_MODE_UNSYNCED &&
           file->st_mtime < time(NULL) - uptime.tv_sec;
}

static int put_file(struct pack *pack, const char *name, int fd, const struct stat *status,
                    struct error *err)
{
    off_t size_bytes = status->st_size;
    auto_buffer struct buffer map = {0};
    int rc = map_file(fd, size_bytes, &map);
    if (rc < 0)
        return error_set(err, rc, "find the holes in %s", name);
    const struct extent *extents = (const struct extent *)map.data;
    size_t count = map.size / sizeof(*extents);
    struct archive_entry *entry = entry_new(name, size_bytes);
    if (may_be_torn(status))
        archive_entry_set_perm(entry, BACKUP_MODE_UNSYNCED);
    for (size_t i = 0; i < count; i++)
        archive_entry_sparse_add_entry(entry, extents[i].start, extents[i].end - extents[i].start);
    rc = put_header(pack, entry, err);
    struct checksum checksum;
    checksum_begin(&checksum);
    for (size_t i = 0; i < count && rc == 0; i++) {
        rc = put_hole(pack, extents[i].start - (i ? extents[i - 1].end : 0), err);
        if (rc == 0)
            rc = put_extent(pack, name, fd, extents[i], &checksum, err);
    }
    (void)json_object_set_new(pack->files, name, checksum_end(&checksum, (uint64_t)size_bytes));
    return rc;
}

static int put_link(struct pack *pack, const char *name, const char *target, struct error *err)
{
    struct archive_entry *entry = entry_new(name, 0);
    archive_entry_set_hardlink(entry, target);
    (void)json_object_set_new(pack->files, name, json_pack("{ss}", "link", target));
    return put_header(pack, entry, err);
}

/* An inode's number is used again once its file is deleted. But the origin of a session that the
 * backup's database knows has been there all along, so no other file has had its number. */
int pack_file(struct pack *pack, const char *name, int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(err, -errno, "read %s", name);
    if (!S_ISREG(status.st_mode))
        return error_refuse(err, ERROR_CONFLICT, "%s is not a regular file", name);
    enum backup_kind kind = backup_kind_of(name);
    auto_free char *inode =
        memory_format("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    const char *first = json_string_value(json_object_get(pack->inodes, inode));
    if (kind == BACKUP_ORIGIN && first)
        return put_link(pack, name, first, err);
    if (kind == BACKUP_ORIGIN || kind == BACKUP_SNAPSHOT)
        (void)json_object_set_new(pack->inodes, inode, json_string(name));
    return put_file(pack, name, fd, &status, err);
}

int pack_bytes(struct pack *pack, const char *name, const void *data, size_t size,
               struct error *err)
{
    (void)json_object_set_new(pack->files, name, checksum_of(data, size));
    int rc = put_header(pack, entry_new(name, (off_t)size), err);
    return rc < 0 ? rc : put_data(pack, data, size, err);
}

static int put_json(struct pack *pack, const char *name, const json_t *value, struct error *err)
{
    auto_free char *dump = json_dumps(value, JSON_INDENT(1));
    auto_free char *text = memory_format("%s\n", dump);
    size_t size = strlen(text);
    if (size > BACKUP_MAX_JSON_BYTES)
        return error_refuse(err, ERROR_TOO_LARGE, "there are too many files for one backup");
    int rc = put_header(pack, entry_new(name, (off_t)size), err);
    return rc < 0 ? rc : put_data(pack, text, size, err);
}

static ssize_t on_write(struct archive *archive, void *context, const void *data, size_t size)
{
    const struct pack *pack = context;
    int rc = pack->out_fd < 0 ? -ECANCELED : fd_write_all(pack->out_fd, data, size);
    if (rc < 0)
        archive_set_error(archive, -rc, "%s", strerror(-rc));
    return rc < 0 ? -1 : (ssize_t)size;
}

int pack_begin(struct pack *pack, int out_fd, struct error *err)
{
    *pack = (struct pack){archive_write_new(), json_object(), json_object(),
                          memory_alloc(CHUNK_BYTES), out_fd};
    if (!pack->archive)
        abort();
    if (archive_write_set_format_pax_restricted(pack->archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(pack->archive, CHUNK_BYTES) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(pack->archive, 1) != ARCHIVE_OK ||
        archive_write_open(pack->archive, pack, NULL, on_write, NULL) != ARCHIVE_OK)
        return fail(pack, err);
    char now[CLOCK_TEXT_SIZE];
    json_auto_t *label = json_pack("{si ss ss}", "format", BACKUP_FORMAT, "version", HUTCH_VERSION,
                                   "created_at", clock_format(clock_wall_ms(), now));
    return put_json(pack, BACKUP_LABEL, label, err);
}

int pack_finish(struct pack *pack, struct error *err)
{
    json_auto_t *manifest = json_pack("{si sO}", "format", BACKUP_FORMAT, "files", pack->files);
    int rc = put_json(pack, BACKUP_MANIFEST, manifest, err);
    return rc == 0 && archive_write_close(pack->archive) != ARCHIVE_OK ? fail(pack, err) : rc;
}

/* Closing an unfinished archive would fill up its last file with zeroes and give it a proper end,
 * so nothing more is let out. */
void pack_free(struct pack *pack)
{
    pack->out_fd = -1;
    (void)archive_write_free(pack->archive);
    json_decref(pack->files);
    json_decref(pack->inodes);
    free(pack->space);
}
