/* Paging through things that are listed by name. A cursor is the last name of the page before. */
#pragma once

#include "hutch/data/fields.h"

/* `limit` and `cursor`. */
extern const struct field pages_fields[];

/* The array of an object's keys that a checked query asks for, in order. `next_cursor` is set to a
 * string or to null. */
json_t *pages_of_keys(json_t *object, const json_t *query, json_t **next_cursor);
