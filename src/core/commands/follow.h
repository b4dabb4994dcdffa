/* Following a command's output as it is written, no faster than the caller takes it. */
#pragma once

#include "../sessions/guest.h"
#include "request.h"

struct follow;

struct follow_options {
    struct session *session;
    const char *process_id; /* Must outlast the following. */
    const struct command_settings *settings;
    const struct command_events *events;
    void *context; /* For the events. */
    /* Runs once: all is read, or nothing more can be or is wanted. The object is gone. */
    void (*on_end)(void *owner);
    void *owner;
    uint64_t offsets[CELL_CHANNEL_COUNT]; /* Where to begin. */
};

/* No callback runs before any of these returns. */
struct follow *follow_start(const struct follow_options *options);
void follow_want_output(struct follow *follow);
void follow_leave(struct follow *follow);
