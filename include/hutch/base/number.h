/* Comparing and parsing whole numbers. */
#pragma once

#include <stdint.h>

static inline uint64_t number_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t number_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The whole of `text` must be decimal digits. */
int number_parse(const char *text, uint64_t *value);

/* The number after `key` in kernel text with one "key value" on each line; -ENOENT without it. */
int number_find(const char *text, const char *key, uint64_t *value);
