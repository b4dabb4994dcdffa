/* YAML as people save it (CRLF, a byte-order mark, UTF-16), read into JSON values. */
#pragma once

#include "hutch/data/fields.h"

/* Reads one document, which must be a mapping or empty. With a table, scalars take their field's
 * type and the result has passed fields_check(); without one they follow YAML's core schema.
 * An error begins with "FILE_NAME:LINE: ". */
int yaml_load(const char *file_name, const char *data, size_t size, const struct field *table,
              json_t **object, struct error *err);

/* The line, counted from 1, of a top-level key in text that yaml_load() has taken. */
size_t yaml_line_of_key(const char *data, size_t size, const char *key);
