/* The rules that say where a session may connect. A name is allowed by a rule for names or by `*`,
 * and then leads to public addresses and to those that a range allows. An address that is given as
 * such is allowed by a range, or by `*` if it is public. */
#pragma once

#include "hutch/core/address.h"
#include "hutch/data/fields.h"

struct session;
struct rule_groups;

enum { RULES_MAX = 256, RULES_ANY_PORT = 0 };

/* An item of a list of rules. */
extern const struct field rules_item_field;

/* It borrows both. Either may be NULL. */
struct rules {
    const json_t *list; /* Checked strings. */
    const struct rule_groups *groups;
    bool trusts_names; /* The operator wrote them, so they may lead to any address. */
};

/* Good until the session is patched or the configuration reloaded, so not to be kept. */
struct rules rules_of_session(const struct session *session);

/* A new list, with each group's rules in place of its name. */
json_t *rules_expand(struct rules rules);

/* `name` is as host_parse() gives it. With RULES_ANY_PORT, whether some port of it is allowed. */
bool rules_allow_name(struct rules rules, const char *name, uint16_t port);
bool rules_allow_address(struct rules rules, struct address address, uint16_t port);
/* Either of those two. */
bool rules_allow_target(struct rules rules, const struct target *target);
/* For an address that an allowed name resolved to. */
bool rules_allow_resolved(struct rules rules, struct address address, uint16_t port);
