/* Prompts: one for each of the session's skills, by which a person has the model follow it. */
#pragma once

#include "request.h"

void mcp_prompts_list(struct mcp_request *request);
void mcp_prompts_get(struct mcp_request *request);
