/* The database. Writes happen on the loop: in WAL mode they only append to the page cache, which
 * survives the daemon's death. All that syncs or scans runs on a second connection, for the thread
 * pool. */
#pragma once

#include "hutch/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct store;

/* Creates it or brings it up to date. One written by a later version is refused. */
int store_open(const char *path, struct store **store, struct error *err);
void store_close(struct store *store);

/* The writes between these two, in one turn of the loop, are made all or not at all. The second
 * undoes them if `rc` is negative, and returns how it all went. */
int store_begin(struct store *store, struct error *err);
int store_end(struct store *store, int rc, struct error *err);

/* Gives up a little of the disk that is held for the database. False once there is none. */
bool store_release_reserve(const struct store *store);

/* What the writes since the last call have made necessary. */
enum store_need { STORE_NEEDS_NOTHING, STORE_NEEDS_SYNC, STORE_NEEDS_CHECKPOINT };
enum store_need store_take_need(struct store *store);

/* For the thread pool. Makes the writes so far survive a power cut, and holds up no other. */
int store_sync(struct store *store, struct error *err);

/* For the thread pool. Forgets the sessions that ended before that time, and empties the log, where
 * erased values would otherwise linger. A write on the loop may have to wait for one sync. */
int store_checkpoint(struct store *store, int64_t ended_before_ms, struct error *err);

struct session_row {
    const char *id;
    const char *tenant;
    const char *name; /* May be NULL. */
    const char *spec; /* JSON */
    const char *env;  /* JSON */
    const char *state;
    const char *reason; /* May be NULL. */
    const char *boot_id;
    const char *contexts; /* JSON */
    int64_t created_at_ms;
    int64_t last_active_at_ms;
    int64_t state_changed_at_ms;
    /* These four cover the runs that are over. */
    int64_t running_ms;
    int64_t cpu_ms;
    int64_t memory_peak_bytes;
    int64_t oom_kills;
    bool erases; /* When saving: the row had variables that it no longer has. */
};

/* The row's strings last until the function returns. */
struct session_visitor {
    void (*visit)(void *context, const struct session_row *row);
    void *context;
};

int store_save_session(struct store *store, const struct session_row *row, struct error *err);
int store_touch_session(struct store *store, const char *id, int64_t last_active_at_ms,
                        struct error *err);
int store_visit_live_sessions(struct store *store, struct session_visitor visitor,
                              struct error *err);

/* Visits the ended session with that id, or else the last one with that name, if there is one.
 * With a NULL tenant, it is anyone's, by its id. */
int store_find_ended_session(struct store *store, const char *tenant, const char *id_or_name,
                             struct session_visitor visitor, struct error *err);

enum ended_order { ENDED_BY_CREATION, ENDED_BY_CPU, ENDED_BY_ID, ENDED_BY_NEWEST };

/* Sessions are ordered by a rank and then by id. The rank is the time of creation, minus the CPU
 * time, 0, or minus the time of creation. */
struct ended_query {
    const char *tenant; /* NULL for all. */
    const char *labels; /* JSON: an array of [key, value], all of which must match. */
    enum ended_order order;
    int64_t after_rank;
    const char *after_id;
    int64_t limit;
    const char *search; /* A part of the name or the id, in any case. */
};

/* For the thread pool. */
int store_list_ended_sessions(struct store *store, const struct ended_query *query,
                              struct session_visitor visitor, struct error *err);
