/* Templates: named starting points for sessions. They ship with hutch, come from the operator's
 * files, or are added by the API. A file hides the API's of that name, which hides a shipped one.
 */
#pragma once

#include "hutch/core/session.h"

enum { TEMPLATES_MAX = 1000, TEMPLATE_MAX_BYTES = 512 * 1024 };

/* The key under which the configuration's reader adds the files: an object from each name to
 * {source: "shipped" or "file", path, and either fields or error}. */
#define TEMPLATE_FILES_KEY "template_files"

/* A file's fields and a request's. A request is refused its `mounts` with an explanation. */
extern const struct field template_fields[];
extern const struct field template_list_fields[];

/* What the table cannot say. Safe in any process. */
int template_check(const char *name, const json_t *fields, struct error *err);

int template_list(struct core *core, const struct actor *actor, const json_t *query, json_t **reply,
                  struct error *err);
int template_get(struct core *core, const struct actor *actor, const char *name, json_t **reply,
                 struct error *err);
int template_put(struct core *core, const struct actor *actor, const char *name, json_t *request,
                 struct json_callback callback, struct error *err);
int template_delete(struct core *core, const struct actor *actor, const char *name,
                    struct json_callback callback, struct error *err);
