/* JSON Schema, as of draft 2020-12, for the keywords in the table in schema.c. Both the schema and
 * the value are hostile, so the work is bounded. No message quotes the value. */
#pragma once

#include "hutch/base/buffer.h"

#include <jansson.h>
#include <stdbool.h>

enum { SCHEMA_MAX_FAULTS = 20 };

/* Appends a sentence to `faults` for each keyword that is unknown or ill-formed, and one to `notes`
 * for each that looks like a rule and is none. */
void schema_check(json_t *schema, json_t *faults, json_t *notes);

/* The same for each way in which a value breaks a schema that has no faults. If that cannot be
 * decided within the bounds, that is a fault too. */
void schema_validate(json_t *schema, json_t *value, json_t *faults);

/* What a "$ref" names, or NULL. */
json_t *schema_resolve(json_t *root, const json_t *reference);

bool schema_has_type(const json_t *value, const char *type);

/* The three joined by spaces, with the first and the last cut short if they are long. */
json_t *schema_sentence(const struct buffer *place, const char *verb, const char *words);
