#include "hutch/data/text.h"

#include "hutch/base/base64.h"
#include "hutch/base/clock.h"
#include "hutch/base/utf8.h"

#include <assert.h>
#include <string.h>

/* With more digits than a double really has, jansson writes 0.1 as 0.10000000000000001. */
enum { REAL_DIGITS = 15 };

const char *const text_encoding_names[] = {"utf8", "base64", NULL};

json_t *text_encode(const char *data, size_t size, enum text_encoding encoding)
{
    if (encoding == TEXT_UTF8 && utf8_valid(data, size))
        return json_stringn_nocheck(size ? data : "", size);
    auto_buffer struct buffer text = {0};
    if (encoding == TEXT_BASE64)
        base64_encode(&text, data, size);
    else
        utf8_repair(&text, data, size);
    return json_stringn_nocheck(buffer_text(&text), text.size);
}

json_t *text_string(const char *text)
{
    return text ? text_encode(text, strlen(text), TEXT_UTF8) : json_null();
}

json_t *text_time(int64_t wall_ms)
{
    char text[CLOCK_TEXT_SIZE];
    return json_string_nocheck(clock_format(wall_ms, text));
}

json_t *text_error(const struct error *err)
{
    return json_pack("{ss so so*}", "code", error_code_name(err->code), "message",
                     text_string(err->message), "hint",
                     err->hint[0] ? text_string(err->hint) : NULL);
}

int text_decode(const json_t *string, enum text_encoding encoding, const char *field,
                struct buffer *out, struct error *err)
{
    const char *text = json_string_value(string);
    size_t size = json_string_length(string);
    if (encoding == TEXT_UTF8) {
        buffer_append(out, text, size);
        return 0;
    }
    if (base64_decode(out, text, size) == 0)
        return 0;
    int rc = error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is not valid base64", field);
    return error_hint(err, rc,
                      "Use the standard alphabet (A-Z, a-z, 0-9, + and /), or send plain text with "
                      "the encoding utf8.");
}

static int on_dumped(const char *data, size_t size, void *out)
{
    buffer_append(out, data, size);
    return 0;
}

void text_dump(const json_t *value, struct buffer *out)
{
    int rc = json_dump_callback(value, on_dumped, out,
                                JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(REAL_DIGITS));
    assert(rc == 0);
    (void)rc;
    buffer_append(out, "\n", 1);
}

/* Each value but the outermost follows a comma or is the first in its container. */
size_t text_count_values(const char *text, size_t size)
{
    size_t count = 1;
    bool in_string = false;
    bool just_opened = false;
    for (size_t at = 0; at < size; at++) {
        char byte = text[at];
        if (in_string) {
            at += byte == '\\';
            in_string = byte != '"';
        } else if (!strchr(" \t\r\n", byte)) {
            count += byte == ',' || (just_opened && byte != ']' && byte != '}');
            just_opened = byte == '[' || byte == '{';
            in_string = byte == '"';
        }
    }
    return count;
}

static void weigh(const json_t *value, size_t max_bytes, size_t *bytes)
{
    enum { BYTES_FOR_A_VALUE = 24 };
    *bytes += BYTES_FOR_A_VALUE + json_string_length(value);
    for (size_t i = 0; i < json_array_size(value) && *bytes <= max_bytes; i++)
        weigh(json_array_get(value, i), max_bytes, bytes);
    for (void *at = json_object_iter((json_t *)value); at && *bytes <= max_bytes;
         at = json_object_iter_next((json_t *)value, at))
        weigh(json_object_iter_value(at), max_bytes, bytes);
}

size_t text_weigh(const json_t *value, size_t max_bytes)
{
    size_t bytes = 0;
    weigh(value, max_bytes, &bytes);
    return bytes;
}
