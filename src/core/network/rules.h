/* What the core alone does with rules: the configuration's groups, and the bounds on requests. */
#pragma once

#include "hutch/core/rules.h"

extern const struct field rules_config_fields[];

/* From a checked configuration. */
struct rule_groups *rules_make_groups(const json_t *config);
void rules_free_groups(struct rule_groups *groups);

/* Refuses a list that names a group that there is not. */
int rules_check_groups(struct rules rules, struct error *err);

/* Whether each thing that the checked rule names is within one rule of `bound`. */
bool rules_cover(struct rules bound, const char *text);
