/* FNV-1a, to derive names from things that root chose. It is no defence against anyone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FINGERPRINT_EMPTY UINT64_C(0xcbf29ce484222325)

static inline uint64_t fingerprint_add(uint64_t fingerprint, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fingerprint = (fingerprint ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return fingerprint;
}
