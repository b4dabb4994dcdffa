/* A session's gate: listening sockets inside its network namespace, which its init holds and the
 * loop serves. They are its only way out, and whatever comes by them is from that session.
 *
 * A session gets one with its first rule or grant, before anything of it runs, and keeps it until
 * it stops. The core does not know who serves it: `daemon` adds the servers. */
#pragma once

#include "hutch/core/session.h"

#include <netinet/in.h>

/* On 127.0.0.1 in the session. */
enum { GATE_PROXY_PORT = 9111, GATE_BROKER_PORT = 9112 };

enum gate_door {
    GATE_PROXY,
    /* TCP to any other address. getsockname() on what it accepts gives the destination. */
    GATE_TRANSPARENT,
    GATE_DNS, /* UDP */
    GATE_DNS_TCP,
    GATE_BROKER,
    GATE_DOOR_COUNT,
};

struct gate_server {
    /* Borrows the doors, which do not block, until `close`, and holds the session as long. Each
     * door has one server. Gives its state for this session. */
    void *(*open)(void *context, struct session *session, const int doors[GATE_DOOR_COUNT]);
    /* The session's rules have changed, or the configuration has been reloaded. May be NULL. */
    void (*on_change)(void *state);
    /* The session is stopping, or the daemon exiting. The doors are closed once this returns. */
    void (*close)(void *state);
    void *context;
};

/* Call before the loop runs. The server is copied. */
void gate_add_server(struct core *core, const struct gate_server *server);

/* For the hint of a command that is running: "example.org:443", and a few words on why. */
void gate_note_denial(struct session *session, const char *destination, const char *reason);
