/* The tools that a model is offered. Each of these leads to exactly one answer. */
#pragma once

#include "request.h"

void mcp_tools_list(struct mcp_request *request);
void mcp_tools_call(struct mcp_request *request);
