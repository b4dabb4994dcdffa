/* Answering a call with a stream of a directory's changes, in a front's own format. */
#pragma once

#include "hutch/api/stream.h"

struct api_watch_format {
    /* Frees the call, as stream_open() needs. It may set all of `events` but the callbacks. */
    struct stream *(*open)(struct api_call *call, struct stream_events *events, void *context);
    /* Must append something for each event of files_watch_read(). */
    void (*put_event)(struct buffer *out, const json_t *event);
    void (*put_end)(struct buffer *out, const struct error *err); /* NULL for a clean end. */
    void (*put_timeout)(struct buffer *out); /* In its place. Needed only with a timeout. */
};

/* Answers the call, now or later. `request` is as for files_watch_start(). With a `timeout_ms` of 0
 * the stream has no limit. */
void api_watch(struct api_call *call, const json_t *request, uint64_t timeout_ms,
               const struct api_watch_format *format);
