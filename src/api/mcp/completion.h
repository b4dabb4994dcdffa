/* Suggestions for the arguments of the resource templates. No prompt's argument has any. */
#pragma once

#include "request.h"

void mcp_complete(struct mcp_request *request);

/* Takes the candidates, and answers with those that start like `typed`. */
void mcp_complete_from(struct mcp_request *request, json_t *candidates, const char *typed,
                       bool has_more);
