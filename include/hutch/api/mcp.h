/* The front for the Model Context Protocol, over Streamable HTTP at /mcp. It holds no policy. */
#pragma once

#include "hutch/api/api.h"

/* The configuration's section `mcp`. */
extern const struct field mcp_config_fields[];

/* Takes the whole configuration. It must have run once before the first request. */
void mcp_configure(struct api *api, const json_t *config);

/* Serves the request if it is for /mcp, and says whether it was. */
bool mcp_take_request(struct api *api, struct http_request *request);
