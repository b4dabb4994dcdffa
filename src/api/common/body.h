/* A request's JSON body, whatever its Content-Type. Safe on the thread pool. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/data/fields.h"

int body_refuse_size(struct error *err);

/* An empty body is {}. The object has passed the table. */
int body_parse(const struct buffer *text, const struct field *table, json_t **object,
               struct error *err);
/* The same for any JSON value, which is not checked. */
int body_parse_any(const struct buffer *text, json_t **value, struct error *err);
