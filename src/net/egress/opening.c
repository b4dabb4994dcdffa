#include "opening.h"

#include "hutch/base/buffer.h"

#include <ctype.h>
#include <string.h>

enum {
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    RECORD_HEAD_BYTES = 5,
    VERSION_MAJOR = 3,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_BYTES = 34,
    EXTENSION_SERVER_NAME = 0,
    MAX_METHOD_BYTES = 32,
};

/* Some servers skip an alert before the hello, and some take any version in its record. */
static enum opening classify_record(const char *data, size_t size)
{
    if (size > 1 && data[1] == VERSION_MAJOR)
        return OPENING_TLS;
    if (size <= RECORD_HEAD_BYTES)
        return OPENING_UNDECIDED;
    return data[0] == RECORD_HANDSHAKE && data[RECORD_HEAD_BYTES] == CLIENT_HELLO ? OPENING_TLS
                                                                                  : OPENING_OTHER;
}

static bool starts_with(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

/* Wider than HTTP's grammar, to take in what lenient servers do. */
static enum opening classify_line(const char *at, const char *end)
{
    while (at < end && isspace((unsigned char)*at))
        at++;
    for (const char *method = at; at < end && !isspace((unsigned char)*at); at++)
        if (!isgraph((unsigned char)*at) || at - method == MAX_METHOD_BYTES)
            return OPENING_OTHER;
    for (const char *first = at; at < end && *at != '\n'; at++) {
        if (!isspace((unsigned char)*at))
            continue;
        if (starts_with(at + 1, end, "HTTP/") ||
            (at == first && starts_with(at + 1, end, "http://")))
            return OPENING_HTTP;
    }
    return at < end ? OPENING_OTHER : OPENING_UNDECIDED;
}

enum opening opening_classify(const char *data, size_t size)
{
    if (size && (data[0] == RECORD_ALERT || data[0] == RECORD_HANDSHAKE))
        return classify_record(data, size);
    enum opening opening = classify_line(data, data + size);
    if (opening != OPENING_UNDECIDED || size < OPENING_MAX_BYTES)
        return opening;
    /* Neither a long path nor blank lines may carry a request past the check. */
    return isspace((unsigned char)data[0]) || memmem(data, MAX_METHOD_BYTES + 2, " /", 2)
               ? OPENING_HTTP
               : OPENING_OTHER;
}

/* Once a read has gone past its end, it stays short and gives nothing. */
struct cursor {
    const char *at;
    size_t left;
    bool is_short;
};

static struct cursor take(struct cursor *from, size_t size)
{
    if (from->is_short || size > from->left) {
        *from = (struct cursor){.is_short = true};
        return *from;
    }
    struct cursor part = {from->at, size};
    from->at += size;
    from->left -= size;
    return part;
}

static size_t take_number(struct cursor *from, size_t width)
{
    struct cursor part = take(from, width);
    size_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number = number << 8 | (unsigned char)part.at[i];
    return number;
}

static struct cursor take_vector(struct cursor *from, size_t width)
{
    return take(from, take_number(from, width));
}

/* With two names, a server might choose the one that was not checked. */
static bool read_only_name(struct cursor extension, struct host *name)
{
    struct cursor list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    struct cursor text = take_vector(&list, 2);
    return !text.is_short && !type && !list.left && !extension.left &&
           !host_parse(text.at, text.left, name);
}

static enum hello read_body(struct cursor body, struct host *name)
{
    (void)take(&body, VERSION_AND_RANDOM_BYTES);
    (void)take_vector(&body, 1); /* The session's id. */
    (void)take_vector(&body, 2); /* Ciphers. */
    (void)take_vector(&body, 1); /* Compression. */
    struct cursor extensions = body.left ? take_vector(&body, 2) : body;
    enum hello hello = HELLO_NAMELESS;
    while (extensions.left) {
        size_t type = take_number(&extensions, 2);
        struct cursor extension = take_vector(&extensions, 2);
        if (type != EXTENSION_SERVER_NAME)
            continue;
        if (hello == HELLO_NAMED || !read_only_name(extension, name))
            return HELLO_MALFORMED;
        hello = HELLO_NAMED;
    }
    return extensions.is_short || body.left ? HELLO_MALFORMED : hello;
}

enum hello opening_read_hello(const char *data, size_t size, struct host *name)
{
    auto_buffer struct buffer joined = {0};
    for (struct cursor records = {data, size}; records.left;) {
        if (take_number(&records, 1) != RECORD_HANDSHAKE)
            return HELLO_MALFORMED;
        (void)take(&records, 2);
        struct cursor record = take_vector(&records, 2);
        if (record.is_short)
            break;
        if (!record.left)
            return HELLO_MALFORMED;
        buffer_append(&joined, record.at, record.left);
        struct cursor message = {joined.data, joined.size};
        if (take_number(&message, 1) != CLIENT_HELLO)
            return HELLO_MALFORMED;
        struct cursor body = take_vector(&message, 3);
        if (!body.is_short)
            return read_body(body, name);
    }
    return size < OPENING_MAX_BYTES ? HELLO_PARTIAL : HELLO_MALFORMED;
}
