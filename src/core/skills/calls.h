/* What the calls that change skills share. */
#pragma once

#include "catalog.h"

/* Lends the owner that the caller's change is for: its tenant, or OWNER_API for `shared`. */
int skill_choose_owner(const struct actor *actor, const json_t *query, const char **owner,
                       struct error *err);

/* Refuses a change to a shared skill that is not the API's. Returns a negative number. */
int skill_refuse_file(const char *owner, const char *name, struct error *err);

void skill_audit(struct core *core, const struct actor *actor, const char *type, const char *owner,
                 const char *name, const char *digest);

/* Adds `body`, `front_matter`, `files` and `versions` to a copy of the record. */
json_t *skill_describe_whole(const json_t *version, json_t *versions,
                             const struct skill_document *document, json_t *manifest);

/* Reads a version whole. It takes `versions`, which is NULL for one that a session holds. */
void skill_look_up(struct core *core, json_t *version, json_t *versions,
                   struct json_callback callback);
