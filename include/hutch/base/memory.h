/* Allocation and clean-up by scope. These abort when memory runs out, so a size that a peer chose
 * must meet a named limit before it gets here. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Zeroed. */
void *memory_alloc(size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *memory_strdup(const char *text);
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

static inline void memory_free_at(void *slot)
{
    free(*(void **)slot);
}

static inline void *take_ptr(void *slot)
{
    void *pointer = *(void **)slot;
    *(void **)slot = NULL;
    return pointer;
}

#define auto_free __attribute__((cleanup(memory_free_at)))
