/* A session's gate: listening sockets inside its network namespace, which its init holds and the
 * loop serves. They are its only way out, and whatever comes by them is from that session.
 *
 * A session gets one with its first rule or grant, before anything of it runs, and keeps it until
 * it stops. The core does not know who serves it: `daemon` adds the servers. */
#pragma once

#include "hutch/core/session.h"
#include "hutch/wire/gate.h"

#include <netinet/in.h>

struct gate_server {
    /* Borrows the doors, which do not block, until `close`, and holds the session as long. Each
     * door has one server, whose watch on it must not keep the loop running. Gives its state for
     * this session. */
    void *(*open)(void *context, struct session *session, const int doors[GATE_DOOR_COUNT]);
    /* The session's rules have changed, or the configuration has been reloaded. May be NULL. */
    void (*on_change)(void *state);
    /* The session is stopping, or the daemon exiting. The doors are closed once this returns. */
    void (*close)(void *state);
    void *context;
    /* Adds strings to the variables of something that is about to run in a session with a rule or
     * a grant. They lie over the image's and beneath the session's own. The session may be stopped.
     * May be NULL. */
    void (*add_variables)(void *context, const struct session *session, json_t *variables);
    /* A look-up was refused, for a name that is NULL if it is malformed. May be NULL. */
    void (*on_name_refused)(void *state, const char *name);
};

/* Call before the loop runs. The server is copied. */
void gate_add_server(struct core *core, const struct gate_server *server);

/* The only safe way to accept at a door, since init has it too and could make it block. Gives a
 * socket that does not block, or -errno. */
int gate_accept(struct session *session, int door_fd);

/* For the hint of a command that is running: "example.org:443", and a few words on why. */
void gate_note_denial(struct session *session, const char *destination, const char *reason);

/* Whether an address is of the range that stands for names, and so must never be dialled. */
bool gate_is_stand_in(struct in_addr address);

/* The name, in lower case and with no last dot, for which the session was given that address. NULL
 * if there is none, or it is forgotten. Good until the loop's next turn. It was allowed then, and
 * must be checked again. */
const char *gate_name_of(const struct session *session, struct in_addr address);

/* For any text that the session looks up. -ENOENT if it is to be told that there is no such name.
 * A refusal is noted, and the servers are told. `address` is NULL if it has asked for something
 * else. */
int gate_look_up(struct session *session, const char *name, struct in_addr *address);
