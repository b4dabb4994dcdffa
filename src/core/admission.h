/* Whether the host has room for one more running session, by what it measures now. */
#pragma once

#include "state.h"

int admission_check(struct core *core, struct error *err);

/* The `capacity` of /v1/info. */
json_t *admission_describe(struct core *core);
