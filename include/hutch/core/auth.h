/* Who is calling. Only digests of keys are kept. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/base/id.h"

struct core;

enum { TENANT_NAME_SIZE = 64 };

struct actor {
    char tenant[TENANT_NAME_SIZE];
    char request_id[ID_SIZE];
};

/* Fills in the tenant that `key` stands for. `key` is NULL if the caller gave none. */
int auth_identify(const struct core *core, const char *key, struct actor *actor, struct error *err);
