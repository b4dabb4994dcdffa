/* Which events a reader gets: what it asked for, within what it may see. */
#pragma once

#include "log.h"

enum filter_start { START_AFTER_ID, START_AT_TIME, START_NOW };

/* An empty string matches all. */
struct filter {
    char tenant[TENANT_NAME_SIZE];
    char session_id[ID_SIZE];
    char type[AUDIT_TYPE_SIZE];
    bool may_see_all;
    enum filter_start start;
    int64_t after_id;
    int64_t time_ms;
    int64_t last_count; /* If not 0, the start moves on so that only so many events follow it. */
};

int filter_make(struct core *core, const struct actor *actor, const json_t *query,
                struct filter *filter, struct error *err);
