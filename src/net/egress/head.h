/* The head of a request from a session: whom it names, and how it is passed on. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/core/address.h"

enum { HEAD_HTTP_PORT = 80 };

struct span {
    const char *data;
    size_t size;
};

/* The spans point into the bytes that were parsed. */
struct head {
    struct span method;
    struct span path;    /* With the query. It may be empty. */
    struct span version; /* With its line's end. */
    struct span headers; /* With the blank line. */
    bool has_target;     /* In the first line, as a URL or for CONNECT. */
    bool has_host;
    struct target target;
    struct target host;
};

/* How many bytes the head has, or 0 if its end has not come. */
size_t head_measure(const char *data, size_t size);

/* For a whole head that http-parser has accepted. Gives NULL, or what is wrong with it. */
const char *head_parse(const char *data, size_t size, struct head *head);

/* Leaves out the headers that were meant for this proxy. For a server, `authorization` is NULL. For
 * another proxy it is a whole header line, or empty. */
void head_write(const struct head *head, const struct target *target, const char *authorization,
                struct buffer *out);
