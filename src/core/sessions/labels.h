/* Choosing sessions and snapshots by their labels. */
#pragma once

#include "hutch/data/fields.h"

enum { LABELS_MAX_FILTER_BYTES = 2048 };

/* "key=value" */
const char *labels_filter_rule(const char *text);
extern const struct field labels_filter_field;

/* A checked filter, an array of them, or NULL, as an array of [key, value]. */
json_t *labels_split(const json_t *filters);

bool labels_match(const json_t *labels, const json_t *pairs);
