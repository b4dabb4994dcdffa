/* The connections, shared by the files of this module. */
#pragma once

#include "hutch/store/store.h"

#include <pthread.h>
#include <sqlite3.h>

struct store {
    sqlite3 *loop_db;
    sqlite3_stmt *save_session;
    sqlite3_stmt *touch_session;
    enum store_need need;
    unsigned writes; /* Since the last checkpoint. */
    char *log_path;
    char *reserve_path;
    pthread_mutex_t pool_lock;
    sqlite3 *pool_db;
};

/* Describes the connection's last failure. */
int database_fail(sqlite3 *db, const char *doing, struct error *err);

/* Runs a bound statement on the loop's connection, and clears it. */
int database_write(struct store *store, sqlite3_stmt *statement, const char *doing,
                   struct error *err);

void database_finalize(sqlite3_stmt **statement);

#define auto_finalize __attribute__((cleanup(database_finalize)))
