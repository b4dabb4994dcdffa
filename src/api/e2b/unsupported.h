/* Refusing what E2B has and hutch has not, with a status that no SDK retries. */
#pragma once

#include "hutch/api/call.h"

/* A table ends with an entry of all zeroes. */
struct e2b_lack {
    const char *field;
    const char *hint;
};

/* Refuses an object, which may be NULL, if one of those fields has anything in it. */
int e2b_refuse_lacks(const struct e2b_lack *lacks, const json_t *object, struct error *err);
