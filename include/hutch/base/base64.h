/* Standard base64 (RFC 4648, section 4), for programs that link only libc too. */
#pragma once

#include "hutch/base/buffer.h"

void base64_encode(struct buffer *out, const void *data, size_t size);

/* Appends the bytes. Line breaks and missing padding are accepted; anything else is -EINVAL. */
int base64_decode(struct buffer *out, const char *text, size_t size);
