/* The daemon's part in a backup: consistent copies of the files that change. They are left in the
 * state directory for root to take, so the loop never reads a disk, and are removed after `hold_s`
 * or by the next daemon. Each callback runs exactly once if the call has returned 0, and never
 * before that. Requests have passed their tables. */
#pragma once

#include "hutch/core/session.h"

extern const struct field backup_database_fields[];
extern const struct field backup_disk_fields[];
extern const struct field backup_volume_fields[];

struct backup_callback {
    /* Takes `reply`, which is NULL on failure. Returns whether anyone is still there to take the
     * copies. */
    bool (*on_done)(void *context, json_t *reply, const struct error *err);
    void *context;
};

int backup_copy_databases(struct core *core, const struct actor *actor, const json_t *request,
                          struct backup_callback callback, struct error *err);

/* The session or the volume may be any tenant's. */
int backup_copy_disk(struct core *core, const struct actor *actor, const json_t *request,
                     struct backup_callback callback, struct error *err);
int backup_copy_volume(struct core *core, const struct actor *actor, const json_t *request,
                       struct backup_callback callback, struct error *err);
