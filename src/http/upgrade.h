/* Between a request and the WebSocket that it becomes. */
#pragma once

#include "hutch/http/websocket.h"

#include <microhttpd.h>

struct MHD_Response *websocket_make_response(struct websocket *websocket);

/* Gives the socket back to libmicrohttpd now, as a server that stops must. */
void websocket_abort(struct websocket *websocket);
