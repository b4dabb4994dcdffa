#include "memory_tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>

static la_ssize_t on_output(struct archive *archive, void *bytes, const void *data, size_t size)
{
    (void)archive;
    buffer_append(bytes, data, size);
    return (la_ssize_t)size;
}

static int refuse(const struct memory_tar *tar, struct error *err)
{
    return error_refuse(err, ERROR_INTERNAL, "pack %s: %s", tar->subject,
                        archive_error_string(tar->archive));
}

/* GNU's format keeps names as the bytes that they are, whatever the locale. */
int memory_tar_open(struct memory_tar *tar, const char *subject, struct buffer *bytes,
                    struct error *err)
{
    *tar = (struct memory_tar){archive_write_new(), subject};
    (void)archive_write_set_format_gnutar(tar->archive);
    return archive_write_open(tar->archive, bytes, NULL, on_output, NULL) == ARCHIVE_OK
               ? 0
               : refuse(tar, err);
}

int memory_tar_add(struct memory_tar *tar, const struct walk_item *item, mode_t permissions,
                   time_t modified_at_s, const struct buffer *content, struct error *err)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, item->remote);
    archive_entry_copy_symlink(entry, item->link_target);
    archive_entry_set_filetype(entry, item->kind == WALK_FILE ? AE_IFREG
                                      : item->link_target     ? AE_IFLNK
                                                              : AE_IFDIR);
    archive_entry_set_perm(entry, permissions);
    archive_entry_set_mtime(entry, modified_at_s, 0);
    archive_entry_set_size(entry, (la_int64_t)content->size);
    bool failed = archive_write_header(tar->archive, entry) < ARCHIVE_WARN ||
                  archive_write_data(tar->archive, buffer_text(content), content->size) < 0;
    archive_entry_free(entry);
    return failed ? refuse(tar, err) : 0;
}

int memory_tar_close(struct memory_tar *tar, int rc, struct error *err)
{
    if (rc == 0 && archive_write_close(tar->archive) != ARCHIVE_OK)
        rc = refuse(tar, err);
    (void)archive_write_free(tar->archive);
    return rc;
}
