/* Between bytes and JSON strings. jansson drops a string that is not UTF-8 without a word, so bytes
 * from outside become JSON only through here. Safe on the thread pool. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

#include <jansson.h>
#include <stdint.h>

enum text_encoding { TEXT_UTF8, TEXT_BASE64 };

/* In the order of the enum, ending with NULL. */
extern const char *const text_encoding_names[];

/* With TEXT_UTF8, what is not UTF-8 becomes U+FFFD. */
json_t *text_encode(const char *data, size_t size, enum text_encoding encoding);
/* A C string, repaired likewise. NULL gives null. */
json_t *text_string(const char *text);
json_t *text_time(int64_t wall_ms);
/* {code, message, hint?} */
json_t *text_error(const struct error *err);

/* Appends the bytes that a JSON string stands for. `field` names it in the error. */
int text_decode(const json_t *string, enum text_encoding encoding, const char *field,
                struct buffer *out, struct error *err);

/* Appends compact JSON and a newline. */
void text_dump(const json_t *value, struct buffer *out);

/* For JSON text that is not yet parsed: a megabyte of tiny values takes 80 MB as a tree. */
size_t text_count_values(const char *text, size_t size);

/* Roughly how many bytes text_dump() would write. It stops counting past `max_bytes`. */
size_t text_weigh(const json_t *value, size_t max_bytes);
