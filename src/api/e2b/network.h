/* Between E2B's lists of what is allowed and denied, and a session's rules, which only allow. */
#pragma once

#include "hutch/api/call.h"

/* What a create's `network` and an update have in common. */
extern const struct field e2b_egress_fields[];

/* Gives a request's `network`. `egress` has passed that table, or is NULL. */
int e2b_translate_egress(struct core *core, const char *template, const json_t *egress,
                         bool wants_internet, json_t **network, struct error *err);

/* {allowOut?, denyOut?} for the rules that a session really has. */
json_t *e2b_describe_rules(const json_t *rules);
