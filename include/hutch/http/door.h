/* Many listening sockets on one HTTP server, each of which tells who is calling. */
#pragma once

#include "hutch/http/server.h"

struct http_door;

/* For a server that was started with no socket. Borrows `listen_fd`, which does not block. What
 * comes by it reaches on_request with `context` in place of the server's. A connection past
 * `max_connections` waits in the socket's backlog. `take` accepts a connection that
 * does not block, or gives -errno. NULL if the socket cannot be watched. */
struct http_door *http_door_open(struct http_server *server, int listen_fd, size_t max_connections,
                                 int (*take)(void *context, int listen_fd), void *context);

/* Breaks its connections, so that its requests see a hang-up. Call it before the server is closed.
 * Accepts NULL. */
void http_door_close(struct http_door *door);
