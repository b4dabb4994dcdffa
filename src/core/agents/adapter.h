/* An adapter is its entry in the configuration: how to start one CLI, and how to read its lines. */
#pragma once

#include "hutch/core/agent.h"

enum { ADAPTER_MAX_WORD_BYTES = 200 };

/* The request's fields that an adapter turns into arguments, in the order of those arguments. */
struct adapter_option {
    const char *field; /* Also the placeholder's name. */
    const char *key;
};

/* Each ends with NULL or all zeroes. */
extern const struct adapter_option adapter_options[];
extern const char *const adapter_count_names[];

/* For a model's name or a conversation's id, which no program can then take for an option. */
const char *adapter_word_rule(const char *text);

/* Whether any of its rules has that key, other than as false. */
bool adapter_reads(const json_t *adapter, const char *key);

/* The text with `value` in the place of each "{name}". */
json_t *adapter_fill_in(const char *text, const char *name, const char *value);
