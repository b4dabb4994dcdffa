#include "hutch/core/digest.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

struct digest digest_of(const void *data, size_t size)
{
    struct digest digest;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, digest.bytes) < 0)
        abort();
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return gnutls_memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
