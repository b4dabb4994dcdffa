#include "multipart_header.h"

#include "hutch/base/buffer.h"
#include "hutch/base/memory.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define BLANKS " \t"

/* Browsers and Node.js send a backslash as it is, and others double it. So it escapes only itself
 * and a quote, and not a quote that has to be the closing one. */
static const char *read_quoted(const char *at, struct buffer *value)
{
    const char *last_quote = strrchr(at, '"');
    for (; *at && *at != '"'; at++) {
        at += at[0] == '\\' && (at[1] == '\\' || (at[1] == '"' && at + 1 != last_quote));
        buffer_append(value, at, 1);
    }
    return *at ? at + 1 : NULL;
}

/* Returns what follows the value, or NULL if its quote is not closed. */
static const char *read_value(const char *at, struct buffer *value)
{
    at += strspn(at, BLANKS);
    if (*at == '"')
        return read_quoted(at + 1, value);
    size_t length = strcspn(at, ";");
    size_t kept = length;
    while (kept && isblank((unsigned char)at[kept - 1]))
        kept--;
    buffer_append(value, at, kept);
    return at + length;
}

char *multipart_parameter(const char *header, const char *name)
{
    for (const char *at = header; at && (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, BLANKS);
        size_t length = strcspn(at, "=;" BLANKS);
        bool is_wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + strspn(at + length, BLANKS);
        if (*at != '=')
            continue;
        auto_buffer struct buffer value = {0};
        at = read_value(at + 1, &value);
        if (at && is_wanted)
            return memory_strdup(buffer_text(&value));
    }
    return NULL;
}

/* With `only`, other escapes stay as they are. So does that of NUL. */
static char *unescape(const char *text, const char *only)
{
    auto_buffer struct buffer plain = {0};
    for (const char *at = text; *at; at++) {
        char byte = '\0';
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
            byte = (char)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
        bool is_escape = byte && (!only || strchr(only, byte));
        buffer_append(&plain, is_escape ? &byte : at, 1);
        at += is_escape ? 2 : 0;
    }
    return memory_strdup(buffer_text(&plain));
}

char *multipart_filename(const char *disposition)
{
    /* RFC 8187: the charset, a quote, perhaps a language, a quote, and the name. */
    static const char charset[] = "utf-8'";
    auto_free char *extended = multipart_parameter(disposition, "filename*");
    const char *quote = extended && strncasecmp(extended, charset, strlen(charset)) == 0
                            ? strchr(extended + strlen(charset), '\'')
                            : NULL;
    if (quote)
        return unescape(quote + 1, NULL);
    /* HTML's forms escape these three, and not the percent sign itself. */
    auto_free char *plain = multipart_parameter(disposition, "filename");
    return plain ? unescape(plain, "\"\r\n") : NULL;
}
