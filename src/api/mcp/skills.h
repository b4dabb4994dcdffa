/* The session's skills, as resources and by the extension io.modelcontextprotocol/skills. */
#pragma once

#include "request.h"
#include "uri.h"

void mcp_skills_list(struct mcp_request *request);
void mcp_skills_get(struct mcp_request *request);

/* A resource for each SKILL.md. */
json_t *mcp_skills_as_resources(const struct session *session);

/* These answer a request whose session has been peeked at. */
void mcp_skills_read(struct mcp_request *request, const struct mcp_uri *uri);
void mcp_skills_read_directory(struct mcp_request *request, const struct mcp_uri *uri);
