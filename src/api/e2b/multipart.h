/* A reader of multipart/form-data (RFC 7578) that is fed in pieces of any size, and holds no more
 * than the last piece and one part's headers. It trusts nothing. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

enum { MULTIPART_MAX_HEADER_BYTES = 16 * 1024 };

enum multipart_event {
    MULTIPART_MORE,     /* Nothing follows until more is fed. */
    MULTIPART_PART,     /* `name` and `filename` are set. */
    MULTIPART_DATA,     /* `data` and `size` are set, and come again unless they are taken. */
    MULTIPART_PART_END, /* The part was whole. */
    MULTIPART_END,      /* Comes for ever. What is fed from now on is dropped. */
};

enum multipart_state {
    MULTIPART_IN_PREAMBLE,
    MULTIPART_IN_HEADERS,
    MULTIPART_IN_CONTENT,
    MULTIPART_IN_EPILOGUE,
};

/* Starts as all zeroes. */
struct multipart {
    char *name; /* Either may be NULL. */
    char *filename;
    const char *data;
    size_t size;

    enum multipart_state state;
    struct buffer delimiter;
    struct buffer held;
    size_t used_bytes;     /* Of `held`. */
    size_t searched_bytes; /* Of the headers, for their end. */
    size_t lead_bytes;     /* Of the blank line before a part's content, and not yet used. */
};

/* Takes the boundary from the value of a Content-Type. */
int multipart_begin(struct multipart *form, const char *content_type, struct error *err);
void multipart_free(struct multipart *form);

void multipart_feed(struct multipart *form, const char *data, size_t size);

/* Returns a multipart_event. After a failure the form can only be freed. */
int multipart_next(struct multipart *form, struct error *err);

/* That many bytes of MULTIPART_DATA are dealt with. */
void multipart_take(struct multipart *form, size_t size);
