#include "hutch/store/volumes.h"

#include "database.h"

#define COLUMNS "id, tenant, name, size_mb, ttl_s, created_at_ms, last_used_at_ms"

int store_save_volume(struct store *store, const struct volume_row *row, struct error *err)
{
    auto_finalize sqlite3_stmt *statement = database_prepare(
        store->loop_db,
        "INSERT INTO volumes (" COLUMNS ") VALUES (?1,?2,?3,?4,?5,?6,?7)"
        " ON CONFLICT (id) DO UPDATE SET size_mb = ?4, ttl_s = ?5, last_used_at_ms = ?7",
        "tttnnnn", row->id, row->tenant, row->name, row->size_mb, row->ttl_s, row->created_at_ms,
        row->last_used_at_ms);
    return database_write(store, statement, "save a volume", err);
}

int store_delete_volume(struct store *store, const char *id, struct error *err)
{
    auto_finalize sqlite3_stmt *statement =
        database_prepare(store->loop_db, "DELETE FROM volumes WHERE id = ?", "t", id);
    return database_write(store, statement, "delete a volume", err);
}

int store_visit_volumes(struct store *store, struct volume_visitor visitor, struct error *err)
{
    auto_finalize sqlite3_stmt *rows =
        database_prepare(store->loop_db, "SELECT " COLUMNS " FROM volumes", "");
    int rc = SQLITE_ERROR;
    while (rows && (rc = sqlite3_step(rows)) == SQLITE_ROW)
        visitor.visit(visitor.context,
                      &(struct volume_row){
                          database_text(rows, 0), database_text(rows, 1), database_text(rows, 2),
                          sqlite3_column_int64(rows, 3), sqlite3_column_int64(rows, 4),
                          sqlite3_column_int64(rows, 5), sqlite3_column_int64(rows, 6)});
    return rc == SQLITE_DONE ? 0 : database_fail(store->loop_db, "read volumes", err);
}
