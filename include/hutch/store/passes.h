/* The table of passes. Their secrets are not in it. It is read once, at start. */
#pragma once

#include "hutch/store/store.h"

struct pass_row {
    const char *id;
    const char *session_id;
    const char *holder; /* An actor's id. */
    const char *key_id;
    const char *signer_id;
    int64_t expires_at_ms; /* 0 for never. */
};

/* Rows come oldest first, and their strings last until the function returns. */
int store_visit_passes(struct store *store,
                       void (*visit)(void *context, const struct pass_row *row), void *context,
                       struct error *err);

int store_add_pass(struct store *store, const struct pass_row *row, struct error *err);
int store_delete_pass(struct store *store, const char *id, struct error *err);
