/* File work that the core does for itself, in one piece: a new session's workdir, and the files
 * that go into and come out of a run. Each call runs its callback exactly once, never before it
 * returns, with `err` NULL on success. `user` is NULL for the session's. */
#pragma once

#include "hutch/data/fields.h"

struct session;

/* The items of a run's `files` and `collect`, and how many each may have. */
enum { BUNDLE_MAX_FILES = 1000, BUNDLE_MAX_GLOBS = 100 };
extern const struct field bundle_file_field;
extern const struct field bundle_glob_field;

/* Fails if the session has no such user. Makes the directories of `workdir` that are missing, as
 * root, and gives the last one to the user if it made it. */
void bundle_prepare(struct session *session, const char *user, const char *workdir,
                    void (*on_done)(void *context, const struct error *err), void *context);

/* Writes a checked, non-empty array of bundle_file_field. The array is held until the callback. */
void bundle_write(struct session *session, const char *user, json_t *files,
                  void (*on_done)(void *context, const struct error *err), void *context);

/* Reads the regular files that a checked, non-empty array of globs matches. The callback takes
 * `files`, an array of {path, content, encoding}, with `mode` for an executable. */
void bundle_collect(struct session *session, const char *user, json_t *globs,
                    void (*on_done)(void *context, json_t *files, const struct error *err),
                    void *context);
