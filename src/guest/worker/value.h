/* JSON values as JSON Schema sees them: 1 is 1.0, and an object's order is nothing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Exact for every integer and real. */
long double value_number(const json_t *value);

bool value_equal(json_t *one, json_t *other);

/* The same for equal values. */
size_t value_hash(json_t *value);
