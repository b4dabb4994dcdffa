/* Making sessions, all of them or none. */
#pragma once

#include "lifecycle.h"

struct creation;

struct creation_plan {
    const struct actor *actor;
    const char *tenant;
    const struct session_spec *spec;
    size_t count;
    enum session_kind kind;
    const char *parent_id; /* Of a fork, for the audit log. */
    /* Runs once, and borrows the sessions, which are NULL if there is an error. */
    void (*on_done)(void *context, struct session *const *sessions, const struct error *err);
    void *context;
    uint64_t copied_bytes; /* The room that the disks need, beyond that of empty ones. */
};

/* Checks the plan, and claims the name and the room. One of the next two must follow. */
int creation_open(struct core *core, const struct creation_plan *plan, struct creation **creation,
                  struct error *err);

/* Starts them on copies of that snapshot, or if it is NULL, on empty disks. */
void creation_start(struct creation *creation, const char *snapshot);
void creation_fail(struct creation *creation, const struct error *err);

/* The callback runs once, after the plan's own. */
void creation_await(struct creation *creation,
                    void (*on_done)(void *context, const struct error *err), void *context);

/* Ends the sessions of one that has started and not yet called back. It still does. */
void creation_cancel(struct creation *creation);

/* Checks the user of a session whose disk is new, and makes its workdir. If there is no need, the
 * callback runs at once. */
void creation_prepare_disk(struct session *session,
                           void (*on_done)(void *context, const struct error *err), void *context);
