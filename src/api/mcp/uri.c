#include "uri.h"

#include "hutch/base/memory.h"
#include "hutch/base/percent.h"
#include "hutch/base/utf8.h"
#include "hutch/net/media_type.h"
#include "hutch/wire/launch.h"

#include <ctype.h>
#include <string.h>

#define SKILL_SCHEME "skill://"
#define FILE_SCHEME "file://"
#define SESSION_QUERY "?session="

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* NULL if that gives a NUL, or anything but UTF-8. A "%" that starts no escape stands for itself.
 */
static char *decode(const char *text, size_t size)
{
    auto_buffer struct buffer out = {0};
    for (size_t at = 0; at < size; at++) {
        char byte = text[at];
        if (byte == '%' && at + 2 < size && isxdigit((unsigned char)text[at + 1]) &&
            isxdigit((unsigned char)text[at + 2])) {
            byte = (char)strtoul((const char[]){text[at + 1], text[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_append(&out, &byte, 1);
    }
    const char *decoded = buffer_text(&out);
    return strlen(decoded) == out.size && utf8_valid(decoded, out.size) ? memory_strdup(decoded)
                                                                        : NULL;
}

static char *decode_path(const char *text, size_t size)
{
    return decode(text, size - (size && text[size - 1] == '/'));
}

static bool parse_skill(const char *text, struct mcp_uri *uri)
{
    size_t size = strcspn(text, "/");
    const char *path = text + size + (text[size] == '/');
    uri->skill = decode(text, size);
    uri->path = decode_path(path, strlen(path));
    return uri->skill && uri->path && !strpbrk(text, "?#");
}

static bool parse_file(const char *text, struct mcp_uri *uri)
{
    size_t size = strcspn(text, "?#");
    uri->path = decode_path(text, size);
    if (starts_with(text + size, SESSION_QUERY))
        uri->session = decode(text + size + strlen(SESSION_QUERY),
                              strlen(text + size) - strlen(SESSION_QUERY));
    return uri->path && (uri->session || !text[size]) &&
           (strcmp(uri->path, VIEW_VOLUME_PATH) == 0 ||
            starts_with(uri->path, VIEW_VOLUME_PATH "/"));
}

int mcp_uri_parse(const char *text, struct mcp_uri *uri, struct error *err)
{
    *uri = (struct mcp_uri){0};
    if (starts_with(text, SKILL_SCHEME)
            ? parse_skill(text + strlen(SKILL_SCHEME), uri)
            : starts_with(text, FILE_SCHEME) && parse_file(text + strlen(FILE_SCHEME), uri))
        return 0;
    return error_hint(err, error_refuse(err, ERROR_NOT_FOUND, "there is no resource %.1000s", text),
                      "A resource is " MCP_SKILL_TEMPLATE " or " MCP_FILE_TEMPLATE ".");
}

void mcp_uri_free(struct mcp_uri *uri)
{
    free(uri->skill);
    free(uri->path);
    free(uri->session);
}

static void append_path(struct buffer *out, const char *path)
{
    auto_free char *copy = memory_strdup(path);
    char *place = NULL;
    for (char *part = strtok_r(copy, "/", &place); part; part = strtok_r(NULL, "/", &place)) {
        buffer_append_text(out, "/");
        percent_encode(out, part);
    }
}

json_t *mcp_uri_of_skill(const char *name, const char *path)
{
    auto_buffer struct buffer uri = {0};
    buffer_append_text(&uri, SKILL_SCHEME);
    percent_encode(&uri, name);
    append_path(&uri, path);
    return json_string(uri.data);
}

json_t *mcp_uri_of_file(const char *path, const char *session)
{
    auto_buffer struct buffer uri = {0};
    buffer_append_text(&uri, FILE_SCHEME);
    append_path(&uri, path);
    if (session) {
        buffer_append_text(&uri, SESSION_QUERY);
        percent_encode(&uri, session);
    }
    return json_string(uri.data);
}

/* A browser is told that Markdown is plain text, so that it shows it. */
json_t *mcp_media_type(const char *path)
{
    const char *dot = strrchr(path, '.');
    const char *type = dot && strcasecmp(dot, ".md") == 0 ? "text/markdown" : media_type_of(path);
    return json_stringn(type, strcspn(type, ";"));
}
