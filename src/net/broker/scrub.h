/* Blanking an upstream's secret in what it sends back. Each of its bytes becomes "*", so lengths
 * stay true. */
#pragma once

#include "hutch/base/buffer.h"

enum { SCRUB_MAX_FORMS = 8 };

/* All zeroes blanks nothing. */
struct scrub {
    struct buffer forms[SCRUB_MAX_FORMS];
    size_t count;
};

/* Adds the text as it is, as in a URL and as in JSON. At most twice. It has no control character.
 */
void scrub_add(struct scrub *scrub, const char *secret);
void scrub_free(struct scrub *scrub);

void scrub_blank(const struct scrub *scrub, char *data, size_t size);

/* Each gives how many bytes at the end must wait for those that follow. The first holds whatever
 * could start any secret, so where it cuts says nothing of this one. The second holds only what
 * does start it. Neither holds anything before the end of a line. */
size_t scrub_doubtful_tail(const struct scrub *scrub, const char *data, size_t size);
size_t scrub_matching_tail(const struct scrub *scrub, const char *data, size_t size);
