/* The URIs of resources: skill://NAME/PATH, and file:///mnt/user-data/PATH?session=ID. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

#define MCP_DIRECTORY_TYPE "inode/directory"
#define MCP_SKILL_TEMPLATE "skill://{name}/{+path}"
#define MCP_FILE_TEMPLATE "file:///mnt/user-data/{+path}{?session}"

/* Each part is decoded. */
struct mcp_uri {
    char *skill;   /* NULL for a file. */
    char *path;    /* Within the skill, where "" is its top, or absolute. No slash ends it. */
    char *session; /* May be NULL. */
};

/* ERROR_NOT_FOUND if it is neither of the two. The URI must be freed even then. */
int mcp_uri_parse(const char *text, struct mcp_uri *uri, struct error *err);
void mcp_uri_free(struct mcp_uri *uri);

#define auto_mcp_uri __attribute__((cleanup(mcp_uri_free)))

json_t *mcp_uri_of_skill(const char *name, const char *path);
/* `session` may be NULL. */
json_t *mcp_uri_of_file(const char *path, const char *session);

/* By the extension, with no parameters. */
json_t *mcp_media_type(const char *path);
