#include "backup_unpack.h"

#include "backup_format.h"
#include "backup_tree.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024 };

struct unpack {
    struct unpack_source source;
    int dir_fd;
    struct archive *archive;
    struct archive_entry *entry;
    json_t *files; /* Those made so far, as the manifest should have them. */
    int read_rc;
    bool at_end;
    char space[CHUNK_BYTES];
};

static ssize_t on_read(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct unpack *unpack = context;
    struct pollfd fds[] = {{unpack->source.fd, POLLIN}, {unpack->source.cancel_fd, POLLIN}};
    ssize_t got = -1;
    if (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[1].revents)
        got = read(unpack->source.fd, unpack->space, sizeof(unpack->space));
    if (got < 0)
        unpack->read_rc = fds[1].revents ? -ECANCELED : -errno;
    unpack->at_end = got == 0;
    *data = unpack->space;
    return got;
}

static int refuse_corrupt(const struct unpack *unpack, const char *what, const char *fault,
                          struct error *err)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is corrupt: %s %s", unpack->source.name,
                        what, fault);
}

/* For when libarchive has not given what should come next. */
static int refuse_break(const struct unpack *unpack, struct error *err)
{
    const char *cause = archive_error_string(unpack->archive);
    if (unpack->read_rc < 0)
        return error_set(err, unpack->read_rc, "read %s", unpack->source.name);
    if (unpack->at_end)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is truncated", unpack->source.name);
    return refuse_corrupt(unpack, cause ? "the tar is unreadable:" : BACKUP_MANIFEST,
                          cause ? cause : "is missing", err);
}

/* The next entry's name, or NULL. */
static const char *next_entry(struct unpack *unpack)
{
    if (archive_read_next_header(unpack->archive, &unpack->entry) != ARCHIVE_OK)
        return NULL;
    const char *name = archive_entry_pathname(unpack->entry);
    return name ? name : "";
}

static int read_json(struct unpack *unpack, const char *name, json_t **value, struct error *err)
{
    int64_t size = archive_entry_size(unpack->entry);
    if (size < 0 || size > BACKUP_MAX_JSON_BYTES)
        return refuse_corrupt(unpack, name, "is too large", err);
    auto_free char *text = memory_alloc((size_t)size + 1);
    if (archive_read_data(unpack->archive, text, (size_t)size) != size)
        return refuse_break(unpack, err);
    json_auto_t *parsed = json_loadb(text, (size_t)size, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(parsed, "format"));
    if (format < 1)
        return refuse_corrupt(unpack, name, "is unreadable", err);
    if (format > BACKUP_FORMAT)
        return error_hint(err,
                          error_refuse(err, ERROR_UNSUPPORTED,
                                       "%s has format %lld, and this hutch knows up to %d",
                                       unpack->source.name, format, BACKUP_FORMAT),
                          "Restore it with the newer hutch that wrote it.");
    *value = json_incref(parsed);
    return 0;
}

static int read_label(struct unpack *unpack, struct error *err)
{
    bool is_tar = archive_read_support_format_tar(unpack->archive) == ARCHIVE_OK &&
                  archive_read_open(unpack->archive, unpack, NULL, on_read, NULL) == ARCHIVE_OK;
    const char *name = is_tar ? next_entry(unpack) : NULL;
    json_auto_t *label = NULL;
    if (name && strcmp(name, BACKUP_LABEL) == 0)
        return read_json(unpack, name, &label, err);
    if (unpack->read_rc < 0)
        return refuse_break(unpack, err);
    int rc = error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is not a hutch backup: %s",
                          unpack->source.name,
                          name ? "it does not begin with " BACKUP_LABEL : "it is no tar file");
    return name ? rc
                : error_hint(err, rc,
                             "If it is compressed or encrypted, undo that into `hutch restore -`.");
}

static int write_at(int fd, const void *data, size_t size, off_t offset)
{
    if (backup_is_zero(data, size))
        return 0;
    return lseek(fd, offset, SEEK_SET) < 0 ? -errno : fd_write_all(fd, data, size);
}

/* With this mode, and a time before any boot, the launcher resets no session to it. */
static int mark_torn(int fd)
{
    static const struct timespec epoch[2];
    return fchmod(fd, BACKUP_MODE_UNSYNCED) < 0 || futimens(fd, epoch) < 0 ? -errno : 0;
}

static int finish_file(const struct unpack *unpack, const char *name, int fd, struct error *err)
{
    enum backup_kind kind = backup_kind_of(name);
    bool is_torn = (kind == BACKUP_ORIGIN || kind == BACKUP_SNAPSHOT) &&
                   archive_entry_perm(unpack->entry) == BACKUP_MODE_UNSYNCED;
    int rc = is_torn ? mark_torn(fd) : 0;
    if (rc == 0 && fsync(fd) < 0)
        rc = -errno;
    return rc < 0 ? error_set(err, rc, "write %s", name) : 0;
}

static int fill_file(struct unpack *unpack, const char *name, int fd, struct checksum *checksum,
                     struct error *err)
{
    int64_t size_bytes = archive_entry_size(unpack->entry);
    int rc = ftruncate(fd, size_bytes) < 0 ? -errno : 0;
    for (int64_t end = 0; rc == 0;) {
        const void *data = NULL;
        size_t size = 0;
        int64_t offset = 0;
        int status = archive_read_data_block(unpack->archive, &data, &size, &offset);
        if (status == ARCHIVE_EOF)
            return finish_file(unpack, name, fd, err);
        if (status != ARCHIVE_OK)
            return refuse_break(unpack, err);
        if (offset < end || offset > size_bytes || size > (uint64_t)(size_bytes - offset))
            return refuse_corrupt(unpack, name, "has a wrong map of holes", err);
        end = offset + (int64_t)size;
        checksum_add(checksum, (uint64_t)offset, data, size);
        rc = write_at(fd, data, size, offset);
    }
    return error_set(err, rc, "write %s", name);
}

static int make_file(struct unpack *unpack, const char *name, struct error *err)
{
    auto_close int fd = fd_open(unpack->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return error_set(err, fd, "make %s", name);
    struct checksum checksum;
    checksum_begin(&checksum);
    int rc = fill_file(unpack, name, fd, &checksum, err);
    (void)json_object_set_new(unpack->files, name,
                              checksum_end(&checksum, (uint64_t)archive_entry_size(unpack->entry)));
    return rc;
}

/* Only files that never change may share an inode. */
static int make_link(struct unpack *unpack, const char *name, const char *target, struct error *err)
{
    enum backup_kind kind = backup_kind_of(target);
    if (backup_kind_of(name) != BACKUP_ORIGIN || !json_object_get(unpack->files, target) ||
        (kind != BACKUP_SNAPSHOT && kind != BACKUP_ORIGIN))
        return refuse_corrupt(unpack, name, "is a link that no backup has", err);
    if (linkat(unpack->dir_fd, target, unpack->dir_fd, name, 0) < 0)
        return error_set(err, -errno, "make %s", name);
    (void)json_object_set_new(unpack->files, name, json_pack("{ss}", "link", target));
    return 0;
}

/* The parts of one image's tree, read as one stream. */
struct parts {
    struct unpack *unpack;
    const char *image;
    unsigned count;
    enum { PART_NUMBERED, PART_LAST, PART_GONE } kind;
    struct buffer part;
    size_t taken_bytes;
};

static int read_part(struct parts *parts, const char *name, struct error *err)
{
    struct unpack *unpack = parts->unpack;
    auto_free char *numbered = memory_format("%s/%u", parts->image, parts->count++);
    auto_free char *image = backup_image_of(name);
    parts->kind = strcmp(basename(name), BACKUP_PART_LAST) == 0   ? PART_LAST
                  : strcmp(basename(name), BACKUP_PART_GONE) == 0 ? PART_GONE
                                                                  : PART_NUMBERED;
    if (!image || strcmp(image, parts->image) != 0 ||
        (parts->kind == PART_NUMBERED && strcmp(name, numbered) != 0))
        return refuse_corrupt(unpack, numbered, "is missing", err);
    if (json_object_get(unpack->files, name))
        return refuse_corrupt(unpack, name, "comes twice", err);
    int64_t size = archive_entry_size(unpack->entry);
    if (size < 0 || size > BACKUP_PART_BYTES)
        return refuse_corrupt(unpack, name, "is too large", err);
    buffer_truncate(&parts->part, parts->taken_bytes = 0);
    char *data = buffer_reserve(&parts->part, (size_t)size);
    if (archive_read_data(unpack->archive, data, (size_t)size) != size)
        return refuse_break(unpack, err);
    buffer_commit(&parts->part, (size_t)size);
    (void)json_object_set_new(unpack->files, name, checksum_of(data, (size_t)size));
    return parts->kind == PART_GONE ? -ECANCELED : 0;
}

static int take_from_parts(void *context, void *space, size_t size, struct error *err)
{
    struct parts *parts = context;
    for (size_t done = 0, step = 0; done < size; done += step) {
        if (parts->taken_bytes == parts->part.size) {
            if (parts->kind != PART_NUMBERED)
                return -EBADMSG;
            const char *name = next_entry(parts->unpack);
            int rc = name ? read_part(parts, name, err) : refuse_break(parts->unpack, err);
            if (rc < 0)
                return rc;
        }
        step = number_min(size - done, parts->part.size - parts->taken_bytes);
        memcpy((char *)space + done, parts->part.data + parts->taken_bytes, step);
        parts->taken_bytes += step;
    }
    return 0;
}

/* `name` is that of the image's first part. */
static int make_image(struct unpack *unpack, const char *image, const char *name, struct error *err)
{
    struct parts parts = {unpack, image};
    int rc = read_part(&parts, name, err);
    if (rc == 0)
        rc = backup_tree_load(take_from_parts, &parts, unpack->dir_fd, image, err);
    bool is_spent = parts.kind == PART_LAST && parts.taken_bytes == parts.part.size;
    buffer_free(&parts.part);
    if (parts.kind == PART_GONE && rc == -ECANCELED && unpack->read_rc == 0) {
        rc = tree_remove(unpack->dir_fd, image);
        return rc < 0 ? error_set(err, rc, "delete %s", image) : 0;
    }
    if (rc == -EBADMSG || (rc == 0 && !is_spent))
        return refuse_corrupt(unpack, image, "is no tree that a backup has", err);
    return rc;
}

static int make_entry(struct unpack *unpack, const char *name, struct error *err)
{
    auto_free char *image = backup_image_of(name);
    if (image)
        return make_image(unpack, image, name, err);
    const char *target = archive_entry_hardlink(unpack->entry);
    if (backup_kind_of(name) == BACKUP_UNKNOWN || backup_kind_of(name) == BACKUP_IMAGE)
        return refuse_corrupt(unpack, name, "is a name that no backup has", err);
    if (json_object_get(unpack->files, name))
        return refuse_corrupt(unpack, name, "comes twice", err);
    if (target)
        return make_link(unpack, name, target, err);
    if (archive_entry_filetype(unpack->entry) != AE_IFREG)
        return refuse_corrupt(unpack, name, "is not a regular file", err);
    return make_file(unpack, name, err);
}

static int check_manifest(struct unpack *unpack, struct error *err)
{
    json_auto_t *manifest = NULL;
    int rc = read_json(unpack, BACKUP_MANIFEST, &manifest, err);
    if (rc < 0)
        return rc;
    json_t *listed = json_object_get(manifest, "files");
    const char *name = NULL;
    const json_t *record = NULL;
    json_object_foreach (unpack->files, name, record)
        if (!json_equal(record, json_object_get(listed, name)))
            return refuse_corrupt(unpack, name, "does not match the manifest", err);
    json_object_foreach (listed, name, record)
        if (!json_object_get(unpack->files, name))
            return refuse_corrupt(unpack, name, "is missing", err);
    if (!json_object_get(listed, BACKUP_MAIN_DATABASE))
        return refuse_corrupt(unpack, BACKUP_MAIN_DATABASE, "is missing", err);
    int status = archive_read_next_header(unpack->archive, &unpack->entry);
    if (status == ARCHIVE_OK)
        return refuse_corrupt(unpack, BACKUP_MANIFEST, "is not its last file", err);
    return status == ARCHIVE_EOF ? 0 : refuse_break(unpack, err);
}

static int read_entries(struct unpack *unpack, struct error *err)
{
    int rc = read_label(unpack, err);
    while (rc == 0) {
        const char *name = next_entry(unpack);
        if (!name)
            return refuse_break(unpack, err);
        if (strcmp(name, BACKUP_MANIFEST) == 0)
            return check_manifest(unpack, err);
        rc = make_entry(unpack, name, err);
    }
    return rc;
}

int unpack_all(struct unpack_source source, int dir_fd, json_t **files, struct error *err)
{
    json_auto_t *made = json_object();
    auto_free struct unpack *unpack = memory_alloc(sizeof(*unpack));
    unpack->source = source;
    unpack->dir_fd = dir_fd;
    unpack->files = made;
    unpack->archive = archive_read_new();
    if (!unpack->archive)
        abort();
    int rc = read_entries(unpack, err);
    (void)archive_read_free(unpack->archive);
    if (rc == 0)
        *files = json_incref(made);
    return rc;
}
