/* The tables of skills: their versions, and the content that versions with one digest share. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/store/store.h"

struct skill_row {
    const char *owner;
    const char *name;
    const char *digest;
    const char *record; /* JSON */
    bool withdrawn;     /* It is kept only for the sessions that have it. */
};

/* Saving makes it the newest. */
int store_save_skill(struct store *store, const struct skill_row *row, struct error *err);
int store_withdraw_skill(struct store *store, const struct skill_row *row, struct error *err);
int store_delete_skill(struct store *store, const struct skill_row *row, struct error *err);
/* Oldest first. */
int store_visit_skills(struct store *store,
                       void (*visit)(void *context, const struct skill_row *row), void *context,
                       struct error *err);

/* The rest are for the thread pool. They write a little at a time, since the loop cannot write
 * meanwhile. `manifest` is JSON, and `bytes` are those of its files, one after another. */
int store_save_skill_content(struct store *store, const char *digest, const char *manifest,
                             const struct buffer *bytes, struct error *err);
/* Appends nothing unless the content was saved whole. */
int store_read_skill_manifest(struct store *store, const char *digest, struct buffer *manifest,
                              struct error *err);
int store_read_skill_bytes(struct store *store, const char *digest, struct buffer *bytes,
                           struct error *err);
int store_delete_skill_content(struct store *store, const char *digest, struct error *err);
/* Appends each digest that has content, whole or not, and no version, with a NUL after it. */
int store_list_stray_skill_contents(struct store *store, struct buffer *digests, struct error *err);
