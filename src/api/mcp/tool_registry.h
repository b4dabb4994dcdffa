/* The registry's approved tools, each under its own name. One that has the name of a built-in tool
 * gets "_" before it, which no name in the registry can start with. But see
 * TOOL_SHARES_NAME. */
#pragma once

#include "tool_use.h"

/* Answers tools/list with the entries, which it takes, and those that the caller may call. */
void tool_registry_list(struct mcp_request *request, json_t *entries);

/* Calls the one that the request names, and ends the use. */
void tool_registry_call(struct tool_use *use);
