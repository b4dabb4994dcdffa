/* One HTTP request to the daemon's /mcp, and the messages that come back as JSON or as events. */
#pragma once

#include "client.h"

#include <curl/curl.h>
#include <stdbool.h>

enum { MCP_CONNECTION_BYTES = 16 };

/* What all of one client's requests share. */
struct mcp_route {
    struct client *client;
    const char *query;
    const char *session; /* May be NULL. */
    char connection[2 * MCP_CONNECTION_BYTES + 1];
    char *revision; /* What initialize has agreed on, or NULL. */
};

struct mcp_post {
    CURL *curl;
    /* Borrows a message. Set before the transfer starts. */
    void (*on_message)(struct mcp_post *post, json_t *message);
    void *context;
    bool has_begun; /* The daemon has the request. */

    struct mcp_route *route;
    struct curl_slist *headers;
    struct buffer input;
    char curl_message[CURL_ERROR_SIZE];
};

/* The revision that a message of the stateless kind names, or NULL. */
const char *mcp_post_revision_of(const json_t *message);

/* Makes `curl` ready to be run. With no message it closes the connection. The post must be closed
 * even after a failure. */
int mcp_post_open(struct mcp_post *post, struct mcp_route *route, const json_t *message,
                  struct error *err);
/* Once the transfer is over. A refusal that answers no request in particular is a failure. */
int mcp_post_finish(struct mcp_post *post, CURLcode code, struct error *err);
void mcp_post_close(struct mcp_post *post);

/* All of that, waiting for the answer, which may be left NULL. `timeout_s` may be 0. */
int mcp_post_call(struct mcp_route *route, const json_t *message, long timeout_s, json_t **answer,
                  struct error *err);

/* A JSON-RPC error object as a failure. */
int mcp_post_failure(const json_t *error, struct error *err);
