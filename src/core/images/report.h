/* Reads what the worker says of an image, which the image may have chosen. Each sets the reader's
 * `failed` for a bad result, and is safe on the thread pool. */
#pragma once

#include "hutch/wire/image.h"
#include "hutch/wire/message.h"

#include <jansson.h>

enum { REPORT_MAX_BYTES = 2 * IMAGE_MAX_SIGNATURES * IMAGE_MAX_SIGNED_BYTES };

/* {digest, subjects: the digests that a signature may name, signatures}. Each signature is
 * {kind, payload, signature}, whose strings hold any bytes. */
json_t *report_read_received(struct wire_reader *result);

/* {user, workdir, env, warnings, size_bytes} */
json_t *report_read_unpacked(struct wire_reader *result);

/* Holds the second to the rules for a session's own fields. */
int report_check_unpacked(const json_t *report, struct error *err);
