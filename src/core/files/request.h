/* What the file calls accept, and how a request to a worker begins. */
#pragma once

#include "hutch/core/files.h"
#include "hutch/wire/worker.h"

#include <limits.h>

enum {
    FILES_MAX_PATH_BYTES = PATH_MAX - 1,
    FILES_MAX_PATTERN_BYTES = 4096,
    FILES_MAX_GLOB_BYTES = 1024,
    /* Small enough to be copied for the worker on the loop. */
    FILES_MAX_EDIT_BYTES = 1024 * 1024,
    FILES_MAX_PATCH_BYTES = 2 * FILES_MAX_EDIT_BYTES,
    FILES_DEFAULT_LIMIT = 100,
    FILES_MAX_LIMIT = 1000,
    FILES_MAX_CURSOR_BYTES = 2 * FILES_MAX_PATH_BYTES,
};

/* `path` and `mode`, of a file to write. */
extern const struct field files_target_fields[];

extern const char *const files_archive_formats[]; /* By worker_archive. */

/* The checked field `mode`, or WORKER_NO_MODE. */
uint32_t files_request_mode(const json_t *request);

/* Whom the worker runs as, or NULL for the session's user. */
const char *files_request_user(const struct session *session, const json_t *request);

struct buffer files_request_begin(enum worker_message type, const char *workdir, uint32_t flags);

/* Begins a caller's request with its `path` or `cwd`, or `from` and `to`. A use of
 * `allow_protected` is logged under `verb`; `actor` may be NULL for a call that has no such field.
 */
struct buffer files_request_for(const struct session *session, const struct actor *actor,
                                enum worker_message type, const char *verb, const json_t *request);
