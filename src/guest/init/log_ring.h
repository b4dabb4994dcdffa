/* What is kept of one channel of output: its first bytes, and after them a ring of its last. Bytes
 * are addressed by their offset in the whole stream. */
#pragma once

#include "hutch/base/buffer.h"

#include <stddef.h>
#include <stdint.h>

struct log_ring {
    char *data;
    size_t capacity;
    size_t head_bytes; /* As much as is wanted. It never gets over half of the capacity. */
    size_t tail_bytes;
    uint64_t total_bytes;
};

/* The capacity that it would like in order to take `size` more bytes. Once a byte has been
 * overwritten it no longer grows. */
size_t log_ring_wanted(const struct log_ring *log, size_t size);
void log_ring_grow(struct log_ring *log, size_t capacity);

/* How many bytes it can take without overwriting any from `offset` on. */
size_t log_ring_room(const struct log_ring *log, uint64_t offset);

/* It must have some capacity. */
void log_ring_append(struct log_ring *log, const char *data, size_t size);

/* The longest run in memory that starts at `*offset`, which moves forward past dropped bytes. */
const char *log_ring_read(const struct log_ring *log, uint64_t *offset, size_t *size);

/* Appends its last `size` bytes, or as many as it has. */
void log_ring_copy_end(const struct log_ring *log, size_t size, struct buffer *out);
