/* hutch-init: PID 1 of a session. It reaps, starts commands and keeps their output, for whichever
 * daemon is connected. It is outside the session's memory and process limits, so everything that it
 * holds has a bound. It never waits on anything that the session controls: it opens no path there,
 * and leaves all of that to the child that it has forked. */
#pragma once

#include "cells.h"
#include "connection.h"
#include "doors.h"
#include "hutch/base/list.h"
#include "hutch/wire/init.h"
#include "watch.h"

#define NEVER UINT64_MAX

struct init {
    struct watch children;
    struct connection connection;
    struct cells cells;
    struct doors doors;
    struct list processes; /* Oldest first. */
    size_t process_count;
    /* These two spare each command its walks over all the records, which are cold in the cache. */
    struct list active; /* Those that have not finished, and some that just have. */
    uint32_t id_hashes[INIT_MAX_PROCESSES]; /* The first `process_count`, in no order. */
    size_t log_bytes;
    struct list contexts;
    struct services *services; /* NULL if it has none. */
    struct list waiters;
    size_t waiter_count;
    size_t waiting_inputs;
    uint64_t last_end_us;
    uint64_t paused_at_us; /* 0 if it is not paused. */
    bool terminating;
    uint64_t kill_all_at_us;
};

/* The time that is `wait_ms` from now, or NEVER if that is too far to matter. */
uint64_t deadline_after(uint64_t wait_ms);
