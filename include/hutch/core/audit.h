/* The audit log. An event never holds output, a command's text, a variable's value, a file's
 * contents or a secret. */
#pragma once

#include "hutch/core/auth.h"

#include <jansson.h>

struct event {
    const char *type;          /* Like "session.created". */
    const struct actor *actor; /* NULL for what the daemon does by itself. */
    const char *tenant;        /* The one concerned. NULL for the actor's. */
    const char *session_id;    /* May be NULL. */
    json_t *data;              /* An object, which is taken, or NULL. */
};

/* It does not block or fail. */
void audit_record(struct core *core, struct event event);

/* The same for a busy path. `facts` are copied, and `describe` turns them into the event's data
 * later, on the thread pool. */
void audit_record_facts(struct core *core, struct event event,
                        json_t *(*describe)(const void *facts), const void *facts, size_t size);

/* For a request that was turned away. Those past a budget are only counted, so that being refused
 * is no way to fill the disk. An actor with no role is a stranger. */
void audit_record_refusal(struct core *core, struct event event);

/* For a call that a session made through the broker. Each session has a budget for those. */
void audit_record_upstream_call(struct core *core, struct event event);

/* Takes the trace id from a W3C traceparent header, unless that is NULL or malformed. */
void audit_take_trace(struct actor *actor, const char *traceparent);
