#include "hutch/base/base64.h"

#include <errno.h>
#include <stdint.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buffer *out, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    size_t length = (size + 2) / 3 * 4;
    char *text = buffer_reserve(out, length);
    for (size_t at = 0; at < size; at += 3) {
        size_t left = size - at;
        uint32_t group = (uint32_t)bytes[at] << 16 | (left > 1 ? (uint32_t)bytes[at + 1] << 8 : 0) |
                         (left > 2 ? bytes[at + 2] : 0);
        for (size_t i = 0; i < 4; i++)
            *text++ = (char)(i <= left ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    buffer_commit(out, length);
}

static int digit_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

int base64_decode(struct buffer *out, const char *text, size_t size)
{
    char *bytes = buffer_reserve(out, size / 4 * 3 + 3);
    size_t count = 0;
    size_t padding = 0;
    unsigned bits = 0;
    uint32_t pending = 0;
    int rc = 0;
    for (size_t at = 0; at < size && rc == 0; at++) {
        int value = digit_value(text[at]);
        if (text[at] == '=') {
            padding++;
        } else if (value >= 0 && !padding) {
            pending = pending << 6 | (uint32_t)value;
            bits += 6;
        } else if (text[at] != '\n' && text[at] != '\r') {
            rc = -EINVAL;
        }
        if (bits >= 8) {
            bits -= 8;
            bytes[count++] = (char)(pending >> bits);
        }
    }
    if (bits == 6 || padding > bits / 2)
        rc = -EINVAL;
    buffer_commit(out, rc < 0 ? 0 : count);
    return rc;
}
