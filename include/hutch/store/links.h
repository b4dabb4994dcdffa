/* The table of links. It holds the digest of each one's secret, never the secret. */
#pragma once

#include "hutch/store/store.h"

struct link_row {
    const char *id;
    const char *digest;
    const char *tenant;
    const char *session_id; /* Or a volume's. */
    const char *kind;
    const char *path;
    int64_t port;
    int64_t expires_at_ms;
};

/* The row's strings last until the function returns. */
struct link_visitor {
    void (*visit)(void *context, const struct link_row *row);
    void *context;
};

/* It also forgets a few links that have expired, so that those never pile up. */
int store_add_link(struct store *store, const struct link_row *row, int64_t now_ms,
                   struct error *err);

/* These four see only links that have not expired. */
int store_count_links(struct store *store, const char *session_id, int64_t now_ms,
                      struct error *err);
int store_find_link(struct store *store, const char *digest, int64_t now_ms,
                    struct link_visitor visitor, struct error *err);
int store_list_links(struct store *store, const char *session_id, int64_t now_ms,
                     struct link_visitor visitor, struct error *err);
/* Returns how many it deleted: 0 or 1. */
int store_delete_link(struct store *store, const char *tenant, const char *id, int64_t now_ms,
                      struct error *err);
