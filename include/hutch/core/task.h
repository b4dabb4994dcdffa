/* Tasks: processes that callers know by their pid or by a tag, and whose listeners miss no byte.
 * All that is known of one is in the session's init, so it outlives the daemon.
 *
 * Unlike another process, a task ends only when its pipes have closed too, or it has been signalled
 * to end. Its timeout spares what it has started. It is listed only until it ends. */
#pragma once

#include "hutch/core/process.h"

struct task_listener;

enum { TASK_MAX_TAG_BYTES = 256, TASK_MAX_NOTE_BYTES = 32 * 1024, TASK_MAX_LISTENERS = 64 };

struct task_options {
    const char *tag;  /* May be NULL. */
    const char *note; /* Any text, for task_list(). May be NULL. */
    bool from_home;   /* The user's home stands in for the workdir. */
};

/* Everything is borrowed. None runs before the start has returned, and none may leave. */
struct task_events {
    void (*on_start)(void *context, const json_t *record);
    /* `data` is base64. After false, the task is held back until task_want_output(). */
    bool (*on_output)(void *context, const char *channel, json_t *data);
    /* Last, and with one of the two. The listener is gone. */
    void (*on_end)(void *context, const json_t *record, const struct error *err);
};

/* `pid` or `tag`. Of several that match, one that runs comes first, and then the newest. */
extern const struct field task_selector_fields[];

/* The request has process_start_fields. The listener hears all of the output. */
int task_start(struct session *session, const struct command_request *request,
               const struct task_options *options, const struct task_events *events, void *context,
               struct task_listener **listener, struct error *err);

/* Hears the output from now on. For a task that has ended, that is only its end. */
struct task_listener *task_listen(struct session *session, json_t *selector,
                                  const struct task_events *events, void *context);

void task_want_output(struct task_listener *listener);
/* The task goes on. No event follows. */
void task_leave(struct task_listener *listener);

/* A process's record, whose `id` is for the calls of process.h. One that has ended is not found. */
struct process_query *task_find(struct session *session, json_t *selector,
                                struct json_callback callback);

/* An array of the records of those that run, by pid, with `tag` and `note`. Init is not trusted to
 * give these two back unchanged. */
struct process_query *task_list(struct session *session, struct json_callback callback);
