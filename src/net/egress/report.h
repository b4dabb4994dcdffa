/* What is told of each decision: to the audit log, the metrics, hints and the client. */
#pragma once

#include "state.h"

struct verdict {
    enum outcome outcome;
    const char *detail; /* May be NULL. It is only for the client. */
};

/* `leg` may have no target. */
void report_outcome(struct outlet *outlet, enum gate_door door, const struct leg *leg,
                    enum outcome outcome);

/* For a look-up that was refused. `name` is NULL if it is malformed. */
void report_refused_name(struct outlet *outlet, const char *name);

/* Appends a whole HTTP response. */
void report_explain(const struct leg *leg, struct verdict verdict, struct buffer *out);

/* Renews the allowances, and gives whether events that were left out are yet to be summed up. */
bool report_tick(struct outlet *outlet);
void report_sum_up(struct outlet *outlet);
