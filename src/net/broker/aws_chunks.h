/* A body in the aws-chunked encoding whose chunks a client has signed. Those signatures are made
 * with its placeholder key, so they are taken out. */
#pragma once

#include "hutch/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum aws_chunks_place {
    AWS_CHUNKS_AT_SIZE,
    AWS_CHUNKS_IN_DATA,
    AWS_CHUNKS_AFTER_DATA,
    AWS_CHUNKS_IN_TRAILER,
};

struct aws_chunks {
    /* Gives unsigned chunks, for the sake of a checksum in the trailer. Otherwise the bare data. */
    bool keeps_framing;
    enum aws_chunks_place place;
    uint64_t left_bytes;
    char line[256];
    size_t line_bytes;
};

/* Each appends what is to be sent, or gives -EINVAL. */
int aws_chunks_feed(struct aws_chunks *chunks, const char *data, size_t size, struct buffer *out);
int aws_chunks_end(const struct aws_chunks *chunks, struct buffer *out);
