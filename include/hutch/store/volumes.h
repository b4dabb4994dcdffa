/* The table of volumes. */
#pragma once

#include "hutch/store/store.h"

struct volume_row {
    const char *id;
    const char *tenant;
    const char *name;
    int64_t size_mb;
    int64_t ttl_s;
    int64_t created_at_ms;
    int64_t last_used_at_ms;
    const char *s3_place;
    bool s3_is_unsent;
    bool s3_has_arrived;
    int64_t s3_synced_at_ms;
};

/* The row's strings last until the function returns. */
struct volume_visitor {
    void (*visit)(void *context, const struct volume_row *row);
    void *context;
};

/* Adds the row, or changes the one with that id. */
int store_save_volume(struct store *store, const struct volume_row *row, struct error *err);
int store_delete_volume(struct store *store, const char *id, struct error *err);
int store_visit_volumes(struct store *store, struct volume_visitor visitor, struct error *err);
