/* Paths, entries and errors of file calls, between E2B's terms and the core's. */
#pragma once

#include "hutch/api/call.h"

/* A request with no path yet. `user` is NULL or "" for the session's. NULL after a failure. */
json_t *e2b_file_request(const char *user, struct error *err);
/* The same for an RPC, whose user is in a header. */
json_t *e2b_file_rpc_request(const struct api_call *call, struct error *err);

/* Sets the request's `key` to a caller's path, and refuses one that is not valid. */
int e2b_file_set_path(json_t *request, const char *key, const char *path, struct error *err);

const char *e2b_file_name(const char *path);

/* These two are for a detailed entry, and safe on the thread pool: envd's EntryInfo, and what an
 * upload says of a file. */
json_t *e2b_file_entry(const json_t *entry);
json_t *e2b_file_written(const json_t *entry);

/* The same failure under the code that envd gives it. */
struct error e2b_file_error(const struct error *err);
