/* Between a file's bytes and UTF-8. Whatever is decoded encodes to the same bytes again. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/wire/worker.h"

#define CHARSET_MARK "\xef\xbb\xbf"

enum { CHARSET_MARK_BYTES = sizeof(CHARSET_MARK) - 1 };

/* Whether a file that starts with these bytes is certainly not text. */
bool charset_is_binary(const char *data, size_t size);

/* Replaces the bytes with UTF-8 and returns their worker_charset. A byte-order mark becomes
 * CHARSET_MARK, and stray bytes in a UTF-8 file stay as they are. `path` is for the message. */
int charset_decode(struct buffer *content, const char *path, struct error *err);

/* The other way. It fails for a character that the charset lacks. */
int charset_encode(struct buffer *content, enum worker_charset charset, const char *path,
                   struct error *err);
