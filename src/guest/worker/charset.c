/* Not by iconv(): a static program would load its converters from the session's own files. */
#include "charset.h"

#include "hutch/base/utf8.h"

#include <string.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_MASK = 0xfc00,
    FIRST_PAIRED = 0x10000,
};

static bool starts_with(const char *data, size_t size, const char *start, size_t start_size)
{
    return size >= start_size && memcmp(data, start, start_size) == 0;
}

static bool has_utf16_mark(const char *data, size_t size)
{
    return starts_with(data, size, "\xff\xfe", 2) || starts_with(data, size, "\xfe\xff", 2);
}

bool charset_is_binary(const char *data, size_t size)
{
    return !has_utf16_mark(data, size) && memchr(data, '\0', size);
}

static size_t sequence_size(char first)
{
    unsigned char byte = (unsigned char)first;
    return byte < 0xc0 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

/* One damaged byte must not turn all the other characters of a UTF-8 file into Latin-1 pairs. */
static bool is_mostly_utf8(const char *data, size_t size)
{
    size_t good = 0;
    size_t stray = 0;
    for (size_t at = 0; at < size; at++) {
        if ((unsigned char)data[at] < 0x80)
            continue;
        size_t length = sequence_size(data[at]);
        if (length <= size - at && utf8_valid(data + at, length)) {
            good++;
            at += length - 1;
        } else {
            stray++;
        }
    }
    return good >= stray;
}

static void put_utf8(struct buffer *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    unsigned char bytes[4];
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < FIRST_PAIRED ? 3 : 4;
    for (size_t i = size - 1; i; i--, point >>= 6)
        bytes[i] = 0x80 | (point & 0x3f);
    bytes[0] = (unsigned char)(leads[size] | point);
    buffer_append(out, bytes, size);
}

static uint32_t get_utf8(const struct buffer *in, size_t *at)
{
    static const unsigned char masks[] = {0, 0x7f, 0x1f, 0x0f, 0x07};
    size_t size = sequence_size(in->data[*at]);
    uint32_t point = (unsigned char)in->data[(*at)++] & masks[size];
    while (--size && *at < in->size)
        point = point << 6 | ((unsigned char)in->data[(*at)++] & 0x3f);
    return point;
}

/* Gives NUL, which no text holds, for a unit that is cut off. */
static uint32_t get_unit(const struct buffer *in, size_t at, bool big_endian)
{
    const unsigned char *bytes = (const unsigned char *)in->data + at;
    return in->size - at < 2 ? 0 : (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static void put_unit(struct buffer *out, uint32_t unit, bool big_endian)
{
    const unsigned char bytes[] = {big_endian ? unit >> 8 : unit, big_endian ? unit : unit >> 8};
    buffer_append(out, bytes, sizeof(bytes));
}

static int decode_utf16(const struct buffer *in, struct buffer *out, const char *path,
                        struct error *err)
{
    bool big_endian = in->data[0] == '\xfe';
    for (size_t at = 0; at < in->size; at += 2) {
        uint32_t point = get_unit(in, at, big_endian);
        if ((point & SURROGATE_MASK) == HIGH_SURROGATE) {
            uint32_t low = get_unit(in, at += 2, big_endian);
            point = (low & SURROGATE_MASK) == LOW_SURROGATE
                        ? FIRST_PAIRED + ((point - HIGH_SURROGATE) << 10 | (low - LOW_SURROGATE))
                        : 0;
        }
        if (!point || (point < FIRST_PAIRED && (point & SURROGATE_MASK) == LOW_SURROGATE))
            return error_refuse(err, ERROR_INVALID_ARGUMENT,
                                "%s starts as UTF-16, but is not UTF-16 text at byte %zu", path,
                                at);
        put_utf8(out, point);
    }
    return big_endian ? WORKER_UTF16BE : WORKER_UTF16LE;
}

static int check_text(const char *data, size_t size, const char *path, struct error *err)
{
    if (starts_with(data, size, "\xff\xfe\0\0", 4) || starts_with(data, size, "\0\0\xfe\xff", 4))
        return error_hint(err, error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is in UTF-32", path),
                          "Convert it to UTF-8 with iconv, or download it.");
    if (!charset_is_binary(data, size))
        return 0;
    int rc =
        error_refuse(err, ERROR_INVALID_ARGUMENT,
                     "%s holds NUL bytes: it is binary, or UTF-16 with no byte-order mark", path);
    return error_hint(err, rc, "Download it, or work on it with a command.");
}

int charset_decode(struct buffer *content, const char *path, struct error *err)
{
    const char *data = buffer_text(content);
    auto_buffer struct buffer out = {0};
    int rc = check_text(data, content->size, path, err);
    if (rc < 0)
        return rc;
    if (has_utf16_mark(data, content->size)) {
        rc = decode_utf16(content, &out, path, err);
    } else if (starts_with(data, content->size, CHARSET_MARK, CHARSET_MARK_BYTES) ||
               is_mostly_utf8(data, content->size)) {
        return WORKER_UTF8;
    } else {
        rc = WORKER_LATIN1;
        for (size_t at = 0; at < content->size; at++)
            put_utf8(&out, (unsigned char)data[at]);
    }
    buffer_free(content);
    *content = buffer_take(&out);
    return rc;
}

static void put_utf16(struct buffer *out, uint32_t point, bool big_endian)
{
    if (point >= FIRST_PAIRED) {
        put_unit(out, HIGH_SURROGATE + ((point - FIRST_PAIRED) >> 10), big_endian);
        point = LOW_SURROGATE + (point & 0x3ff);
    }
    put_unit(out, point, big_endian);
}

int charset_encode(struct buffer *content, enum worker_charset charset, const char *path,
                   struct error *err)
{
    if (charset == WORKER_UTF8)
        return 0;
    auto_buffer struct buffer out = {0};
    for (size_t at = 0; at < content->size;) {
        size_t start = at;
        uint32_t point = get_utf8(content, &at);
        if (charset != WORKER_LATIN1) {
            put_utf16(&out, point, charset == WORKER_UTF16BE);
        } else if (point <= UINT8_MAX) {
            buffer_append(&out, &(unsigned char){point}, 1);
        } else {
            int rc = error_refuse(err, ERROR_INVALID_ARGUMENT,
                                  "%s is in Latin-1, which has no \"%.*s\" (U+%04X)", path,
                                  (int)(at - start), content->data + start, point);
            return error_hint(err, rc, "Use another character, or convert the file with iconv.");
        }
    }
    buffer_free(content);
    *content = buffer_take(&out);
    return 0;
}
