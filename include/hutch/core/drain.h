/* A host that drains takes no new sessions, and serves those that it has. The setting is a file in
 * the state directory, so it outlives the daemon. */
#pragma once

#include "hutch/core/auth.h"
#include "hutch/core/session.h"
#include "hutch/data/fields.h"

extern const struct field drain_fields[];

bool drain_is_enabled(void);

/* It takes effect at once. The callback follows when a power cut could not undo it. */
int drain_set(struct core *core, const struct actor *actor, const json_t *request,
              struct json_callback callback, struct error *err);
