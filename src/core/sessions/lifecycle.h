/* A session's way from one phase to the next. Callers only state wishes. These are granted one at
 * a time and in order, each when the session has reached what it asks for, so no two transitions
 * ever overlap. */
#pragma once

#include "record.h"

enum goal {
    GOAL_USE,    /* Running, unless it has crashed. */
    GOAL_RESUME, /* Running, even so. */
    GOAL_PATCH,
    GOAL_PAUSE,
    GOAL_COPY,
    GOAL_RESET, /* Running, on a disk that has been replaced. */
    GOAL_STOP,
    GOAL_END,
    GOAL_SETTLE, /* Only that the wishes before it are done. */
};

struct wish {
    enum goal goal;
    enum reason reason;
    int64_t grace_ms; /* Negative for the session's own. */
    json_t *patch;    /* Taken. */
    /* May be NULL. After GOAL_USE without an error, the session has a connection to its init. */
    void (*on_done)(void *context, const struct error *err);
    void *context;
    const struct actor *actor; /* Copied. NULL for the daemon's own. */
    /* An id, which is copied, or NULL: the snapshot or image to make, or the snapshot to start
     * from. */
    const char *snapshot;
    enum launch_type copy; /* The job that makes it, for GOAL_COPY. */
};

/* Puts a session in the tables. It is in PHASE_NEW or PHASE_STOPPED. */
void lifecycle_begin(struct session *session);

/* For a new daemon: connects to the init of a session that was running or paused. */
int lifecycle_reconnect(struct session *session, bool frozen);
/* Likewise: clears away what is left of a run that is over, and records why. */
void lifecycle_clear(struct session *session, enum reason reason);

void lifecycle_request(struct session *session, struct wish wish);

/* GOAL_USE, and the session is held and not idle until lifecycle_unuse(), which must follow even
 * if there is an error. */
void lifecycle_use(struct session *session,
                   void (*on_ready)(void *context, const struct error *err), void *context);
void lifecycle_unuse(struct session *session);

/* Between these two, a session that is stopping waits a little, so that init can still be asked for
 * a command's output and result. */
void lifecycle_open_result(struct session *session);
void lifecycle_close_result(struct session *session);

/* Says why work in the session was cut off. Returns a negative number. */
int lifecycle_explain_loss(const struct session *session, struct error *err);

/* Whether a wish with that goal is waiting or under way. */
bool wishes_include(const struct session *session, enum goal goal);

/* For a caller who is about to use the session. If that wakes it, the audit log names them. */
void lifecycle_note_caller(struct session *session, const struct actor *actor);
