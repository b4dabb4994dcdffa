/* Looking names up. getaddrinfo() can wait for many seconds and cannot be cancelled, so each call
 * has a thread of its own, outside the pool, and each session only a few of them at once. */
#pragma once

#include "hutch/base/list.h"
#include "hutch/core/address.h"

#include <uv.h>

enum { LOOKUP_MAX_ADDRESSES = 16 };

struct addresses {
    struct address items[LOOKUP_MAX_ADDRESSES]; /* The families take turns. */
    size_t count;
};

struct lookups {
    struct list running;
    struct list waiting;
    size_t running_count;
};

struct lookup;

struct lookup_request {
    uv_loop_t *loop;
    const char *owner; /* A session's id. */
    const char *name;
    /* With no address if the look-up failed. Never before lookup_start() returns. */
    void (*on_done)(void *context, const struct addresses *found);
    void *context;
};

void lookups_init(struct lookups *lookups);
struct lookup *lookup_start(struct lookups *lookups, const struct lookup_request *request);

/* The callback will not run. Accepts NULL. */
void lookup_abandon(struct lookup *lookup);
