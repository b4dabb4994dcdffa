/* A reply of newline-delimited JSON, with pings, that ends with exactly one last line. */
#pragma once

#include "hutch/api/call.h"

struct stream;

struct stream_events {
    void (*on_room)(void *context); /* The client has taken all that was written. */
    void (*on_gone)(void *context); /* Lines are dropped from now on. */
    /* For a stream in another format: its media type, and the text of its ping. */
    const char *media_type;
    const char *ping;
    size_t ping_size; /* Needed only if the ping holds a NUL. */
};

/* Answers the request with 200. The stream lives until stream_end(). */
struct stream *stream_open(uv_loop_t *loop, struct http_request *request,
                           const struct stream_events *events, void *context);

/* Pings come at least that often from now on. */
void stream_ping_every(struct stream *stream, uint64_t interval_ms);

/* Appends a line of that type to `lines`, with the fields of an object, which it takes. Safe on the
 * thread pool. */
void stream_format(struct buffer *lines, const char *type, json_t *fields);

/* Takes the lines. Returns whether there is room for more. */
bool stream_write(struct stream *stream, struct buffer *lines);

/* Takes the last line. No event follows. */
void stream_end(struct stream *stream, struct buffer *line);
