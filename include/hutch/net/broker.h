/* The broker: the HTTP server that a session finds at 127.0.0.1:9112. The socket that a request
 * came by says whose it is, and nothing in the request is trusted. */
#pragma once

#include "hutch/core/session.h"

struct broker;
struct http_request;

/* Who answers /token and /files, which are calls like the API's. It borrows the session. */
struct broker_front {
    void (*handle)(void *context, struct http_request *request, struct session *session);
    void *context;
};

/* Adds it to the servers of the sessions' gates. */
int broker_open(uv_loop_t *loop, struct core *core, struct broker_front front,
                struct broker **broker, struct error *err);

/* Hangs up on all sessions, so that the loop can end. Accepts NULL. */
void broker_close(struct broker *broker);
