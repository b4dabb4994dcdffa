/* A tool's versions, as they are stored. A version and its snapshot's row come and go in one
 * transaction. The snapshot's file is made before and removed after, and is swept if it has no row.
 */
#pragma once

#include "../state.h"
#include "hutch/core/tool.h"
#include "hutch/store/snapshots.h"
#include "hutch/store/tools.h"

/* With what the row has of its settings, code, tests and report. Safe on the thread pool. */
json_t *versions_describe(const struct tool_row *row);

int versions_refuse_missing(const char *name, int64_t version, struct error *err);

/* Whether that actor may add a version to that tool now. */
int versions_check_room(struct core *core, const struct actor *actor, const char *name,
                        struct error *err);

/* Numbers and stores a version, in place of the oldest if there are too many. `snapshot`, which may
 * be NULL, gets its name here. The reply is {name, version, state}. */
int versions_add(struct core *core, const struct actor *actor, struct tool_row *row,
                 const struct snapshot_row *snapshot, struct json_callback callback,
                 struct error *err);
