/* A request for a sub-agent, and the exec request that its adapter makes of it. */
#pragma once

#include "hutch/core/agent.h"

/* Finds the adapter, and refuses what it or the session cannot honour. The caller holds both
 * results. `command` fits command_fields. */
int invocation_make(const struct session *session, json_t *fields, json_t **adapter,
                    json_t **command, struct error *err);
