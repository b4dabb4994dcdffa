/* A growing run of bytes. All zeroes is an empty buffer. Once it has memory, a NUL that `size`
 * does not count follows the bytes. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Room for `size` more bytes, to be written in place and then counted by buffer_commit(). */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

/* Drops bytes from the front; keeps only the first `size`. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_truncate(struct buffer *buffer, size_t size);

/* The bytes as a C string, "" for an empty buffer. */
const char *buffer_text(const struct buffer *buffer);

/* Both leave the buffer empty. */
struct buffer buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#define auto_buffer __attribute__((cleanup(buffer_free)))
