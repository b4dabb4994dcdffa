/* SHA-256. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct digest {
    unsigned char bytes[32];
};

struct digest digest_of(const void *data, size_t size);

/* In constant time. */
bool digest_equal(const struct digest *a, const struct digest *b);
