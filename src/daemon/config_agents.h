/* The adapters of sub-agents: those that ship, with the configuration's `agents` laid over them. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

/* Adds AGENT_ADAPTERS_KEY. It follows config_templates_read(), whose templates it checks. */
int config_agents_read(json_t *config, const char *path, struct error *err);
