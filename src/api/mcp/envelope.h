/* What an HTTP request to /mcp says besides its body, and whether the two agree. */
#pragma once

#include "exchange.h"

#define MCP_CONNECTION_HEADER "Mcp-Session-Id"

/* In the order of the enum, ending with NULL. */
extern const char *const mcp_revision_names[];
extern const struct field mcp_query_fields[];

/* Why a request is refused as a whole. */
struct mcp_refusal {
    unsigned status;
    enum mcp_error_code code;
    json_t *data; /* The reader of the refusal takes it. May be NULL. */
    struct error err;
};

/* The strings are the call's. The caller must release `clues.creation`, even after a failure. */
int mcp_envelope_read(const struct api_call *call, struct mcp_envelope *envelope,
                      struct mcp_refusal *refusal);

/* The revision of that name, which may be NULL, or -1. */
int mcp_revision_find(const char *name);
/* Their names, the newest first. */
json_t *mcp_revision_list(void);

/* From now on its id gets 404, from this caller. */
void mcp_connection_close(const struct api_call *call, const char *connection);
