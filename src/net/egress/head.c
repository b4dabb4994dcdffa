#include "head.h"

#include <string.h>

#define SCHEME "http://"

static struct span cut(struct span *rest, size_t size)
{
    struct span front = {rest->data, size};
    *rest = (struct span){rest->data + size, rest->size - size};
    return front;
}

static struct span cut_before(struct span *rest, const char *stops)
{
    size_t size = 0;
    while (size < rest->size && !(rest->data[size] && strchr(stops, rest->data[size])))
        size++;
    return cut(rest, size);
}

static struct span cut_line(struct span *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    return cut(rest, end ? (size_t)(end + 1 - rest->data) : rest->size);
}

static void skip(struct span *rest, const char *bytes)
{
    while (rest->size && rest->data[0] && strchr(bytes, rest->data[0]))
        (void)cut(rest, 1);
}

static bool starts_with(struct span span, const char *word)
{
    return span.size >= strlen(word) && strncasecmp(span.data, word, strlen(word)) == 0;
}

static bool is_blank(struct span line)
{
    return starts_with(line, "\n") || starts_with(line, "\r\n");
}

size_t head_measure(const char *data, size_t size)
{
    struct span rest = {data, size};
    skip(&rest, "\r\n");
    while (rest.size)
        if (is_blank(cut_line(&rest)))
            return size - rest.size;
    return 0;
}

static const char *parse_first_line(struct span line, struct head *head)
{
    head->method = cut_before(&line, " ");
    skip(&line, " ");
    head->path = cut_before(&line, " ");
    skip(&line, " ");
    head->version = line;
    if (!starts_with(line, "HTTP/1."))
        return "is not HTTP/1";
    if (starts_with(head->path, "/") || starts_with(head->path, "*"))
        return NULL;
    bool is_connect = starts_with(head->method, "CONNECT");
    if (!is_connect && !starts_with(head->path, SCHEME))
        return "has a URL that is not http://, which needs CONNECT";
    (void)cut(&head->path, is_connect ? 0 : strlen(SCHEME));
    struct span authority = cut_before(&head->path, "/?");
    head->has_target = true;
    return target_parse(authority.data, authority.size, is_connect ? 0 : HEAD_HTTP_PORT,
                        &head->target);
}

/* Whatever two parsers might read differently is refused. */
static const char *parse_header(struct span line, struct head *head)
{
    bool is_host = starts_with(line, "Host:");
    if (!cut_before(&line, ": \t").size || !starts_with(line, ":"))
        return "has a folded or malformed header";
    if (!is_host)
        return NULL;
    if (head->has_host)
        return "has two Host headers";
    (void)cut(&line, 1);
    skip(&line, " \t");
    struct span value = cut_before(&line, " \t\r\n");
    skip(&line, " \t\r\n");
    head->has_host = true;
    return line.size || target_parse(value.data, value.size, HEAD_HTTP_PORT, &head->host)
               ? "has a malformed Host header"
               : NULL;
}

const char *head_parse(const char *data, size_t size, struct head *head)
{
    *head = (struct head){0};
    for (size_t i = 0; i + 1 < size; i++)
        if (data[i] == '\r' && data[i + 1] != '\n')
            return "has a carriage return inside a line";
    struct span rest = {data, size};
    skip(&rest, "\r\n");
    const char *fault = parse_first_line(cut_line(&rest), head);
    head->headers = rest;
    while (!fault && rest.size && !is_blank(rest))
        fault = parse_header(cut_line(&rest), head);
    return fault;
}

static void append(struct buffer *out, struct span span)
{
    buffer_append(out, span.data, span.size);
}

void head_write(const struct head *head, const struct target *target, const char *authorization,
                struct buffer *out)
{
    char authority[TARGET_TEXT_SIZE];
    (void)target_format(target, authority);
    if (target->port == HEAD_HTTP_PORT)
        *strrchr(authority, ':') = '\0';
    append(out, head->method);
    buffer_printf(out, " %s%s%s", authorization ? SCHEME : "", authorization ? authority : "",
                  starts_with(head->path, "/") ? "" : "/");
    append(out, head->path);
    buffer_append_text(out, " ");
    append(out, head->version);
    if (!head->has_host)
        buffer_printf(out, "Host: %s\r\n", authority);
    buffer_append_text(out, authorization ? authorization : "");
    for (struct span rest = head->headers; rest.size;) {
        struct span line = cut_line(&rest);
        if (!starts_with(line, "Proxy-Connection:") && !starts_with(line, "Proxy-Authorization:"))
            append(out, line);
    }
}
