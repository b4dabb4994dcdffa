/* The files in a session's volume, as resources. Each call is for a request whose session has been
 * peeked at, and answers it. The session is made or woken only if it has a volume. */
#pragma once

#include "request.h"
#include "uri.h"

/* Takes `resources`, and adds a page of files to them. */
void mcp_volume_list(struct mcp_request *request, json_t *resources, const char *cursor);
void mcp_volume_read(struct mcp_request *request, const struct mcp_uri *uri);
void mcp_volume_read_directory(struct mcp_request *request, const struct mcp_uri *uri);
/* The paths within the volume that start like `typed`, as the answer to a completion. */
void mcp_volume_complete(struct mcp_request *request, const char *typed);
