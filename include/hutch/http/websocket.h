/* The server's side of a WebSocket (RFC 6455), on wslay. No event runs from inside a call into this
 * module. */
#pragma once

#include "hutch/http/server.h"

struct websocket;

enum { WEBSOCKET_MAX_MESSAGE_BYTES = 1024 * 1024 };

struct websocket_events {
    void (*on_message)(void *context, bool binary, const char *data, size_t size);
    void (*on_room)(void *context); /* All that was sent has left. */
    void (*on_end)(void *context);  /* Nothing follows, and it must still be closed. */
};

/* Whether the request asks for a WebSocket properly. */
int websocket_check(const struct http_request *request, struct error *err);

/* Answers a request that has passed the check. Messages can be sent at once. */
struct websocket *websocket_accept(struct http_request *request,
                                   const struct websocket_events *events, void *context);

/* Returns whether there is room for more. */
bool websocket_send(struct websocket *websocket, bool binary, const char *data, size_t size);

/* Holds the client back. The few messages that are already read still come. */
void websocket_pause(struct websocket *websocket, bool paused);

/* What was sent gets HTTP_IDLE_TIMEOUT_S to leave. No event follows. */
void websocket_close(struct websocket *websocket);
