/* The loop's requests that cannot be answered yet. */
#pragma once

#include "process.h"

enum awaited { AWAIT_START, AWAIT_END, AWAIT_OUTPUT, AWAIT_ALL_GONE };

struct waiter {
    struct list link;
    uint32_t tag;
    enum awaited awaited;
    struct process *process; /* NULL for AWAIT_ALL_GONE. */
    uint64_t deadline_us;    /* Then it is answered with things as they are. */
    bool releases;           /* Its answer may end SPAWN_HOLD. */
    enum channel channel;
    uint64_t offset;
    uint32_t max_bytes;
};

int waiters_check_room(const struct init *init, struct error *err);

/* Answers at once, or keeps a copy until it can. */
void waiters_add(struct init *init, const struct waiter *waiter);

/* Answers those for whom a change in that process was enough. */
void waiters_serve(struct init *init, struct process *process);

/* Answers those whose time is up, and returns the next deadline. */
uint64_t waiters_check_deadlines(struct init *init, uint64_t now_us);

void waiters_forget(struct init *init, uint32_t tag);
void waiters_clear(struct init *init);
