/* The part of one channel's output that goes in a result: all of it, or its head and its tail. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/data/text.h"

#include <stdbool.h>

struct capture {
    uint64_t total_bytes;
    size_t max_bytes;
    uint64_t next_offset;
    struct buffer head;
    struct buffer tail;
};

void capture_begin(struct capture *capture, uint64_t total_bytes, size_t max_bytes);

/* How many bytes it wants from `next_offset`; 0 once it is complete. */
size_t capture_wanted(const struct capture *capture);

/* Takes what it wants of these bytes, which may start later than it asked for. With none, it gives
 * up on the rest. */
void capture_add(struct capture *capture, uint64_t offset, const char *data, size_t size);

/* Joins the tail to the head, splitting no character, and returns how many bytes are missing. */
uint64_t capture_join(struct capture *capture, enum text_encoding encoding);

void capture_free(struct capture *capture);
