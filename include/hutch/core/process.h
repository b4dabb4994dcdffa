/* Looking at a process that a session's init has a record of. */
#pragma once

#include "hutch/core/session.h"

struct process_query;

extern const struct field process_get_fields[];
extern const struct field process_output_fields[];

/* The query lasts until its callback, which is never before these return. */
struct process_query *process_get(struct session *session, const char *id, const json_t *query,
                                  struct json_callback callback);
struct process_query *process_output(struct session *session, const char *id, const json_t *query,
                                     struct json_callback callback);

/* Stops waiting. The callback still comes. */
void process_query_cancel(struct process_query *query);
