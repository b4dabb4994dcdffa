/* Counters and latency histograms, and their text for Prometheus. They start from 0 with the
 * daemon. A series is kept for good, so a label's value is a string constant, never a caller's. */
#pragma once

#include "hutch/base/buffer.h"

#include <stdint.h>

struct core;

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Each with its labels. */
enum metric {
    METRIC_REQUEST_DURATION,   /* method, route */
    METRIC_START_DURATION,     /* None. */
    METRIC_COMMAND_DURATION,   /* kind */
    METRIC_COMMANDS,           /* kind, status */
    METRIC_ERRORS,             /* code */
    METRIC_EGRESS_CONNECTIONS, /* via, reason */
    METRIC_EGRESS_BYTES,       /* direction */
    METRIC_UPSTREAM_REQUESTS,  /* upstream, outcome */
    METRIC_UPSTREAM_DURATION,  /* upstream */
    METRIC_COUNT,
};

/* Counts one, and for a histogram its duration too. A label that the metric has not is "". */
void metrics_observe(struct core *core, enum metric metric, const char *first, const char *second,
                     uint64_t duration_us);

/* For a counter. */
void metrics_add(struct core *core, enum metric metric, const char *first, const char *second,
                 uint64_t amount);

struct buffer metrics_render(struct core *core);
