/* Whether the host has room for one more running session, by what it measures now. */
#pragma once

#include "state.h"

int admission_check(struct core *core, struct error *err);

/* The same for a session that does not exist yet, which a host that drains refuses too. */
int admission_check_new(struct core *core, struct error *err);

/* The `capacity` of /v1/info. */
/* Whether there is room for one more gate. */
int admission_check_gate(struct core *core, struct error *err);

json_t *admission_describe(struct core *core);
