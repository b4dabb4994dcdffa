/* Moving the bytes of one of a flow's directions. */
#pragma once

#include "state.h"

struct intake {
    size_t size;
    bool is_opaque; /* They have gone on, or are in `out`. Otherwise they are in `in`. */
    bool has_ended;
    bool is_broken;
};

/* One read, with `out` empty. Up to `opaque_bytes` need not be looked at, and stay in the kernel
 * if the other side has room. */
struct intake stream_read(struct flow *flow, struct stream *stream, uint64_t opaque_bytes);

/* Writes what fits of `out`. A failure breaks the stream. */
void stream_flush(struct stream *stream, int fd);

/* Passes the end of the data on, once `out` is empty. */
void stream_shut(struct stream *stream, int fd);
