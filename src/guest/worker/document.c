#include "document.h"

#include "content.h"
#include "failure.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

int document_refuse_size(const char *path, struct error *err)
{
    int rc = error_refuse(err, ERROR_TOO_LARGE, "%s is past the %zu MiB that a text call takes",
                          path, WORKER_MAX_TEXT_BYTES / MIB);
    return error_hint(err, rc, "Use a command such as sed, or download a range of it.");
}

int document_read_bytes(int fd, const char *path, struct buffer *bytes, struct error *err)
{
    struct stat status;
    int rc = fstat(fd, &status) == 0 && status.st_size > WORKER_MAX_TEXT_BYTES
                 ? -EFBIG
                 : fd_read_all(fd, bytes, WORKER_MAX_TEXT_BYTES);
    if (rc == -EFBIG)
        return document_refuse_size(path, err);
    return rc < 0 ? failure_describe(err, rc, "read", path) : 0;
}

static void split_ends(struct document *document)
{
    char *text = document->text.data;
    size_t kept = 0;
    for (size_t at = 0; at < document->text.size;) {
        size_t size = document_line_size(document, at);
        bool ended = at + size < document->text.size;
        bool crlf = ended && size && text[at + size - 1] == '\r';
        if (kept != at)
            memmove(text + kept, text + at, size - crlf);
        kept += size - crlf;
        at += size + 1;
        if (ended) {
            text[kept++] = '\n';
            buffer_append(&document->ends, &(char){(char)crlf}, 1);
        }
    }
    buffer_truncate(&document->text, kept);
}

int document_decode(struct buffer *bytes, const char *path, struct document *document,
                    struct error *err)
{
    document->text = buffer_take(bytes);
    int charset = charset_decode(&document->text, path, err);
    if (charset < 0)
        return charset;
    document->charset = (enum worker_charset)charset;
    document->marked = strncmp(buffer_text(&document->text), CHARSET_MARK, CHARSET_MARK_BYTES) == 0;
    if (document->marked)
        buffer_consume(&document->text, CHARSET_MARK_BYTES);
    split_ends(document);
    return 0;
}

int document_load(const char *path, struct document *document, struct error *err)
{
    struct stat status;
    auto_buffer struct buffer bytes = {0};
    auto_close int fd = content_open(AT_FDCWD, path, path, &status, err);
    int rc = fd < 0 ? fd : document_read_bytes(fd, path, &bytes, err);
    return rc < 0 ? rc : document_decode(&bytes, path, document, err);
}

void document_from_text(struct document *document, const char *text)
{
    buffer_append_text(&document->text, text);
    split_ends(document);
}

int document_encode(const struct document *document, const char *path, struct buffer *bytes,
                    struct error *err)
{
    if (document->marked)
        buffer_append_text(bytes, CHARSET_MARK);
    for (size_t at = 0, line = 0; at < document->text.size; line++) {
        size_t size = document_line_size(document, at);
        buffer_append(bytes, document->text.data + at, size);
        if (line < document->ends.size)
            buffer_append_text(bytes, document_is_crlf(document, line) ? "\r\n" : "\n");
        at += size + 1;
    }
    int rc = charset_encode(bytes, document->charset, path, err);
    if (rc == 0 && bytes->size > WORKER_MAX_TEXT_BYTES)
        return error_wrap(err, document_refuse_size(path, err), "after the change");
    return rc;
}

void document_free(struct document *document)
{
    buffer_free(&document->text);
    buffer_free(&document->ends);
}

size_t document_line_count(const struct document *document)
{
    const struct buffer *text = &document->text;
    return document->ends.size + (text->size && text->data[text->size - 1] != '\n');
}

size_t document_line_size(const struct document *document, size_t at)
{
    const char *start = buffer_text(&document->text) + at;
    return (size_t)(strchrnul(start, '\n') - start);
}

bool document_is_crlf(const struct document *document, size_t line)
{
    return document->ends.size && document->ends.data[number_min(line, document->ends.size - 1)];
}

size_t document_count_ends(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t at = 0; at < size; at++)
        count += text[at] == '\n';
    return count;
}

bool document_show_line(const struct document *document, size_t at, size_t line, size_t max_bytes,
                        struct buffer *out)
{
    const char *start = buffer_text(&document->text) + at;
    size_t size = document_line_size(document, at);
    size_t shown = size <= max_bytes ? size : max_bytes - utf8_unfinished_tail(start, max_bytes);
    buffer_printf(out, "%6zu\t%.*s", line + 1, (int)shown, start);
    if (shown < size)
        buffer_printf(out, " [%zu more bytes]", size - shown);
    buffer_append_text(out, "\n");
    return shown < size;
}

int document_take_turn(struct error *err)
{
    /* A lock on the file would go with it when it is replaced. Each session has a /proc of its own,
     * which all its users can open and no ordinary program locks. */
    auto_close int fd = fd_open(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return error_set(err, -errno, "wait for the session's other edits");
    return take_fd(&fd);
}
