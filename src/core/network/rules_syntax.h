/* One rule, from its text. */
#pragma once

#include "hutch/core/address.h"

enum { RULE_MAX_BYTES = 300 };

enum rule_kind { RULE_PUBLIC, RULE_NAME, RULE_SUFFIX, RULE_RANGE, RULE_GROUP };

struct rule {
    enum rule_kind kind;
    uint16_t first_port;
    uint16_t last_port;
    struct address_range range; /* Unwrapped. */
    char name[HOST_TEXT_SIZE];  /* Without "*." or "@". */
};

/* Each gives NULL, or the words that follow a field's name in an error. */
const char *rule_parse(const char *text, struct rule *rule);
const char *rule_check_group_name(const char *text);
