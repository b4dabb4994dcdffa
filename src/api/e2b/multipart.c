#include "multipart.h"

#include "multipart_header.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <string.h>

#define CRLF "\r\n"

/* RFC 2046 allows a boundary 70 bytes, and blanks after it. */
enum { MAX_BOUNDARY_BYTES = 200, MAX_PADDING_BYTES = 64 };

enum line { LINE_UNKNOWN, LINE_CONTENT, LINE_NEXT_PART, LINE_LAST, LINE_BARE_LF };

int multipart_begin(struct multipart *form, const char *content_type, struct error *err)
{
    auto_free char *boundary = multipart_parameter(content_type, "boundary");
    if (!boundary || !*boundary || strlen(boundary) > MAX_BOUNDARY_BYTES)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a form's Content-Type needs a boundary of 1 to %d bytes",
                            MAX_BOUNDARY_BYTES);
    buffer_printf(&form->delimiter, CRLF "--%s", boundary);
    /* So the first delimiter is like the others, even at the very start. */
    buffer_append_text(&form->held, CRLF);
    return 0;
}

static void forget_part(struct multipart *form)
{
    free(take_ptr(&form->name));
    free(take_ptr(&form->filename));
}

void multipart_free(struct multipart *form)
{
    forget_part(form);
    buffer_free(&form->delimiter);
    buffer_free(&form->held);
}

void multipart_feed(struct multipart *form, const char *data, size_t size)
{
    if (form->state == MULTIPART_IN_EPILOGUE)
        return;
    buffer_consume(&form->held, form->used_bytes);
    form->used_bytes = 0;
    buffer_append(&form->held, data, size);
}

void multipart_take(struct multipart *form, size_t size)
{
    form->used_bytes += size;
}

/* What a delimiter is, by the bytes after it. `length` is how many of those belong to it. */
static enum line classify(const char *after, size_t size, size_t *length)
{
    size_t at = 0;
    while (at < size && at < MAX_PADDING_BYTES && (after[at] == ' ' || after[at] == '\t'))
        at++;
    *length = at;
    if (at < size && after[at] == '\n')
        return LINE_BARE_LF;
    if (size - at < 2)
        return LINE_UNKNOWN;
    if (memcmp(after, "--", 2) == 0)
        return LINE_LAST;
    return memcmp(after + at, CRLF, 2) == 0 ? LINE_NEXT_PART : LINE_CONTENT;
}

/* Sets the form's data to what is surely content, and tells what follows that. */
static enum line find_delimiter(struct multipart *form, size_t *length)
{
    const struct buffer *delimiter = &form->delimiter;
    const char *end = form->held.data + form->held.size;
    form->data = form->held.data + form->used_bytes;
    for (const char *at = form->data;
         (at = memmem(at, (size_t)(end - at), delimiter->data, delimiter->size)); at++) {
        const char *after = at + delimiter->size;
        enum line line = classify(after, (size_t)(end - after), length);
        *length += delimiter->size;
        form->size = (size_t)(at - form->data);
        if (line != LINE_CONTENT)
            return line;
    }
    size_t size = (size_t)(end - form->data);
    form->size = size - number_min(size, delimiter->size - 1);
    return LINE_UNKNOWN;
}

/* For the preamble too, which so looks like a part's content. */
static int next_in_content(struct multipart *form, struct error *err)
{
    size_t length = 0;
    enum line line = find_delimiter(form, &length);
    size_t lead = number_min(form->size, form->lead_bytes);
    form->lead_bytes -= lead;
    form->used_bytes += lead;
    form->data += lead;
    form->size -= lead;
    if (form->size)
        return MULTIPART_DATA;
    if (line == LINE_UNKNOWN)
        return MULTIPART_MORE;
    if (line == LINE_BARE_LF)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a form's lines must end with CRLF");
    form->used_bytes += length;
    form->searched_bytes = 0;
    form->state = line == LINE_LAST ? MULTIPART_IN_EPILOGUE : MULTIPART_IN_HEADERS;
    return MULTIPART_PART_END;
}

static const char *value_of(const char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':')
        return NULL;
    return line + length + 1 + strspn(line + length + 1, " \t");
}

static int read_header(struct multipart *form, const char *line, struct error *err)
{
    const char *disposition = value_of(line, "Content-Disposition");
    const char *encoding = value_of(line, "Content-Transfer-Encoding");
    if (disposition) {
        forget_part(form);
        form->name = multipart_parameter(disposition, "name");
        form->filename = multipart_filename(disposition);
    }
    if (encoding && strcasecmp(encoding, "binary") != 0 && strcasecmp(encoding, "8bit") != 0 &&
        strcasecmp(encoding, "7bit") != 0)
        return error_refuse(err, ERROR_UNSUPPORTED, "a part cannot be encoded as %s", encoding);
    if (*line && !strchr(line, ':'))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a part has a header with no colon");
    return 0;
}

/* They start with the line end of the delimiter, so even no headers at all end with two. */
static int next_in_headers(struct multipart *form, struct error *err)
{
    static const char blank_line[] = CRLF CRLF;
    const char *start = form->held.data + form->used_bytes;
    size_t size = number_min(form->held.size - form->used_bytes, MULTIPART_MAX_HEADER_BYTES);
    size_t skipped = form->searched_bytes - number_min(form->searched_bytes, strlen(blank_line));
    const char *end = memmem(start + skipped, size - skipped, blank_line, strlen(blank_line));
    form->searched_bytes = size;
    if (!end && size < MULTIPART_MAX_HEADER_BYTES)
        return MULTIPART_MORE;
    if (!end)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a part's headers have at most %d bytes",
                            MULTIPART_MAX_HEADER_BYTES);
    if (memchr(start, '\0', (size_t)(end - start)))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a part's headers hold a NUL");
    auto_free char *headers = memory_format("%.*s", (int)(end - start), start);
    forget_part(form);
    for (char *rest = headers, *line; (line = strsep(&rest, CRLF));)
        if (read_header(form, line, err) < 0)
            return -EINVAL;
    /* The last line end stays, as a part with no content may share it with the next delimiter. */
    form->lead_bytes = strlen(CRLF);
    form->used_bytes += (size_t)(end - start) + strlen(blank_line) - form->lead_bytes;
    form->state = MULTIPART_IN_CONTENT;
    return MULTIPART_PART;
}

int multipart_next(struct multipart *form, struct error *err)
{
    while (form->state == MULTIPART_IN_PREAMBLE) {
        int event = next_in_content(form, err);
        if (event == MULTIPART_DATA)
            multipart_take(form, form->size);
        else if (event != MULTIPART_PART_END)
            return event;
    }
    if (form->state == MULTIPART_IN_EPILOGUE)
        return MULTIPART_END;
    return form->state == MULTIPART_IN_HEADERS ? next_in_headers(form, err)
                                               : next_in_content(form, err);
}
