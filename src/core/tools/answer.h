/* What a harness or the worker has to say, which is hostile. Safe on the thread pool. */
#pragma once

#include "harness.h"

/* The error is a sentence for the tool's author. */
int answer_parse(enum harness harness, const char *text, size_t size, json_t **answer,
                 struct error *err);

int answer_refuse_size(struct error *err);

/* From the result of a harness that left no answer. */
void answer_explain_absence(const json_t *result, struct error *err);

enum check {
    CHECK_SECRETS,
    CHECK_SCHEMA,
    CHECK_SYNTAX,
    CHECK_RISKS,
    CHECK_REQUIREMENTS,
    CHECK_IMPORTS,
    CHECK_LOAD,
    CHECK_TESTS,
    CHECK_COUNT,
};

/* In the order of the enum, ending with NULL. */
extern const char *const answer_check_names[];
