/* A gate's life, for the rest of the core. */
#pragma once

#include "hutch/core/gate.h"

/* The doors, the file of names, and the egress's epoll set. */
enum { GATE_DESCRIPTORS = GATE_DOOR_COUNT + 2, GATE_MAX_SERVERS = 4 };

struct session_spec;

struct gates {
    struct gate_server servers[GATE_MAX_SERVERS];
    size_t server_count;
    size_t count; /* Those that are open or opening. */
    bool closed;  /* The daemon is exiting. */
};

bool gate_is_needed(const struct session_spec *spec);
bool gate_is_open(const struct session *session);

/* For a session that has a connection to its init, and whose gate is not open. It is made, or if
 * init has one, fetched. One caller at a time may wait for it; `on_done` may be NULL. After a
 * failure, the session is as it was. */
void gate_open(struct session *session, void (*on_done)(void *context, const struct error *err),
               void *context);

/* These two do nothing for a session that has no gate. */
void gate_announce_change(struct session *session);
void gate_close(struct session *session);

/* What its rules and grants add to a session's variables, as a new object; or NULL. */
json_t *gate_variables(const struct session *session);

/* Whether that TCP port in a session with a gate is one of the doors. */
bool gate_is_door_port(unsigned port);

struct gate_denial {
    int64_t at_ms;
    char destination[272];
    char reason[160];
};

/* Of the last few destinations that were refused, the newest is 0. NULL past the last. */
const struct gate_denial *gate_recall_denial(const struct session *session, size_t index);
