/* One run of hutch-worker in a session, as one of its users and inside its limits. The worker
 * starts in the session's workdir (in / if that is gone), with HOME set, and finds a message socket
 * to the loop on descriptor 3. All that it says is untrusted. */
#pragma once

#include "hutch/wire/message.h"

struct session;
struct worker;

struct worker_options {
    const char *user;    /* NULL for the session's. */
    int stdin_fd;        /* Taken. -1 for /dev/null. */
    int stdout_fd;       /* Likewise. */
    uint64_t timeout_ms; /* 0 for none. */
    uint32_t grace_ms;   /* For cleaning up after worker_close(); 0 for a second. */
    bool is_set_up;     /* The daemon's own work, which may be root's whatever the template says. */
    bool runs_programs; /* Then it has the session's variables, as a command does. */
};

struct worker_events {
    void (*on_message)(void *context, struct wire_reader *message);
    /* The worker is gone, or never started, and all its messages have been delivered. `err` says
     * why as well as can be known: the session ended, the user is unknown, a limit was hit. */
    void (*on_lost)(void *context, const struct error *err);
};

/* Resumes the session if it is stopped, and keeps it from being idle until worker_close(). No
 * event comes before this returns. */
int worker_start(struct session *session, const struct worker_options *options,
                 const struct worker_events *events, void *context, struct worker **worker,
                 struct error *err);

/* Takes the message. It can be sent at once after worker_start(). */
void worker_send(struct worker *worker, struct buffer *message);

/* Must be called once, from an event or not; no event follows. A worker that still runs sees its
 * socket close, gets SIGTERM, and is killed after its grace. Accepts NULL. */
void worker_close(struct worker *worker);
