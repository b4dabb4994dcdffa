/* Blanking an upstream's secret in what it sends back. Each of its bytes becomes "*", so lengths
 * stay true. */
#pragma once

#include "hutch/base/buffer.h"

#include <stdbool.h>

enum { SCRUB_MAX_FORMS = 8 };

/* All zeroes blanks nothing. */
struct scrub {
    struct buffer forms[SCRUB_MAX_FORMS];
    size_t count;
    bool has_odd_bytes; /* Some form has more than keys are usually made of. */
};

/* Adds the text as it is, as in a URL and as in JSON. At most twice. It has no control character.
 */
void scrub_add(struct scrub *scrub, const char *secret);
void scrub_free(struct scrub *scrub);

void scrub_blank(const struct scrub *scrub, char *data, size_t size);

/* How many bytes at the end must wait for those that follow. The session sees where a stream is
 * cut, and may choose what stands there. So this never compares them with the secret, which could
 * then be guessed a byte at a time. Nothing before the end of a line is held. */
size_t scrub_doubtful_tail(const struct scrub *scrub, const char *data, size_t size);
