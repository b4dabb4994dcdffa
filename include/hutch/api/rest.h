/* The REST front: routes, keys, strict bodies and the shapes of replies. It holds no policy. */
#pragma once

#include "hutch/core/core.h"
#include "hutch/http/server.h"

/* The daemon fills this in, and keeps it. */
struct rest {
    uv_loop_t *loop;
    struct core *core;
    json_t *allowed_origins; /* An array of strings, or NULL. */
    char *link_origin;       /* As configured, or NULL. */
    const char *scheme;      /* Of the TCP listener, as is the next. */
    unsigned port;
    struct buffer openapi; /* As JSON. */
    /* Runs when all sessions have been ended at a client's request. */
    void (*on_shutdown)(void *context);
    /* Reads the configuration again, and answers with the reply to POST /v1/reload. */
    void (*on_reload)(void *context, struct json_callback callback);
    void *context;
};

/* For http_server_start(), with the struct rest as its context. */
void rest_on_request(void *context, struct http_request *request);
/* Likewise for struct broker_front. */
void rest_on_inside_request(void *context, struct http_request *request, struct session *session);
