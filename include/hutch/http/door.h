/* Many listening sockets on one HTTP server, each of which tells who is calling. */
#pragma once

#include "hutch/http/server.h"

struct http_door;

struct http_door_options {
    int listen_fd;          /* Borrowed. */
    size_t max_connections; /* One past these waits in the socket's backlog. */
    /* Gives a socket that does not block, or -errno. */
    int (*accept)(void *context, int listen_fd);
    void *context; /* on_request gets this too, in place of the server's. */
};

/* For a server that was started with no socket. NULL if the door's cannot be watched. */
struct http_door *http_door_open(struct http_server *server, struct http_door_options options);

/* Breaks its connections, so that its requests see a hang-up. Call it before the server is closed.
 * Accepts NULL. */
void http_door_close(struct http_door *door);
