/* Lists a skill's archive for the loop, which checks the names. Nothing is unpacked by them. */
#include "archive_input.h"
#include "failure.h"
#include "operations.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/skill_files.h"

#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Litter, such as a repository's history, is passed over, but not without end. */
enum { PIECE_BYTES = 64 * 1024, MAX_EXPANDED_MIB = 256, MAX_NAME_BYTES = 1024 };

static int copy_decompressed(struct archive *archive, int fd, struct error *err)
{
    static char piece[PIECE_BYTES];
    struct archive_entry *entry = NULL;
    la_ssize_t got = -1;
    if (archive_read_open_fd(archive, STDIN_FILENO, PIECE_BYTES) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK)
        for (size_t total = 0; (got = archive_read_data(archive, piece, sizeof(piece))) > 0;) {
            if ((total += (size_t)got) > MAX_EXPANDED_MIB * MIB)
                return archive_input_refuse_past(MAX_EXPANDED_MIB * MIB, err);
            int rc = fd_write_all(fd, piece, (size_t)got);
            if (rc < 0)
                return failure_describe(err, rc, "store", "the archive");
        }
    return got < 0 ? archive_input_explain(&(struct archive_input){archive}, err) : 0;
}

/* Replaces standard input. */
static int decompress(const char *directory, struct error *err)
{
    auto_free char *path = memory_format("%s/archive", directory);
    auto_close int fd = fd_open(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return failure_describe(err, fd, "store", "the archive");
    struct archive *archive = archive_read_new();
    (void)archive_read_support_filter_bzip2(archive);
    (void)archive_read_support_filter_xz(archive);
    (void)archive_read_support_filter_zstd(archive);
    (void)archive_read_support_format_raw(archive);
    int rc = copy_decompressed(archive, fd, err);
    (void)archive_read_free(archive);
    if (rc == 0 && (lseek(fd, 0, SEEK_SET) < 0 || dup2(fd, STDIN_FILENO) < 0))
        return failure_describe(err, -errno, "read", "the archive");
    return rc;
}

/* The size that an entry claims is not believed. It stops once a limit is sure to be passed. */
static int read_content(struct archive_input *input, struct buffer *content, struct error *err)
{
    while (content->size <= SKILL_MAX_BYTES) {
        la_ssize_t got =
            archive_read_data(input->archive, buffer_reserve(content, PIECE_BYTES), PIECE_BYTES);
        if (got <= 0)
            return got < 0 ? archive_input_explain(input, err) : 0;
        buffer_commit(content, (size_t)got);
    }
    return 0;
}

static int read_entry(struct archive_input *input, struct archive_entry *entry,
                      struct buffer *content, struct error *err)
{
    const char *hard_target = archive_entry_hardlink(entry);
    const char *target = hard_target ? hard_target : archive_entry_symlink(entry);
    if (target) {
        buffer_append_text(content, target);
        return hard_target ? SKILL_HARD_LINK : SKILL_SYMLINK;
    }
    if (archive_entry_filetype(entry) != AE_IFREG)
        return skill_files_refuse_special(archive_entry_pathname(entry), err);
    int rc = read_content(input, content, err);
    return rc < 0 ? rc : archive_entry_perm(entry) & S_IXUSR ? SKILL_EXECUTABLE : SKILL_PLAIN;
}

static int list_entry(struct request *request, struct archive_input *input,
                      struct archive_entry *entry, struct skill_tally *tally, struct error *err)
{
    const char *path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) == AE_IFDIR || skill_files_is_litter(path))
        return 0;
    if (strlen(path) > MAX_NAME_BYTES)
        return error_refuse(err, ERROR_TOO_LARGE, "%.300s: a path in a skill is at most %d bytes",
                            path, SKILL_MAX_PATH_BYTES);
    auto_buffer struct buffer content = {0};
    int kind = read_entry(input, entry, &content, err);
    int rc = kind < 0 ? kind : skill_files_count(tally, content.size, err);
    if (rc < 0)
        return rc;
    wire_put_u32(&request->result, 1);
    wire_put_string(&request->result, path);
    wire_put_u32(&request->result, (uint32_t)kind);
    /* As wire_put_bytes(), in pieces: draining moves all that is left after each message. */
    wire_put_u32(&request->result, (uint32_t)content.size);
    for (size_t at = 0; at <= content.size && rc == 0; at += PIECE_BYTES) {
        size_t left = content.size + 1 - at;
        buffer_append(&request->result, buffer_text(&content) + at,
                      left < PIECE_BYTES ? left : PIECE_BYTES);
        rc = request_drain(request);
    }
    return rc < 0 ? error_set(err, rc, "send the skill's files") : 0;
}

int operation_list_skill(struct request *request, struct error *err)
{
    auto_archive_input struct archive_input input = {.spool_fd = -1,
                                                     .max_bytes = MAX_EXPANDED_MIB * MIB};
    int rc = wire_get_u32(&request->fields) ? decompress(request->workdir, err) : 0;
    if (rc == 0)
        rc = archive_input_open(&input, request->workdir, err);
    struct skill_tally tally = {0};
    struct archive_entry *entry = NULL;
    while (rc == 0 && (rc = archive_input_next(&input, &entry, err)) > 0)
        rc = list_entry(request, &input, entry, &tally, err);
    wire_put_u32(&request->result, 0);
    return rc;
}
