/* Resources: the files of the session's skills, and those in its volume. */
#pragma once

#include "request.h"

void mcp_resources_list(struct mcp_request *request);
void mcp_resources_list_templates(struct mcp_request *request);
void mcp_resources_read(struct mcp_request *request);
void mcp_resources_read_directory(struct mcp_request *request);

/* For the two kinds of resource. Each answers the request. */

/* Takes the bytes of the resource that the request's `uri` names. */
void mcp_resource_answer(struct mcp_request *request, const char *path, struct buffer *bytes);
/* mcp_refuse(), but what is missing gets the error that the protocol has for that. */
void mcp_resource_refuse(struct mcp_request *request, const struct error *err);

/* Lends the request's `cursor`, or "". If that is no string, it answers and gives NULL. */
const char *mcp_read_cursor(struct mcp_request *request);
