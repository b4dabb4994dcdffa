/* How a process ended, as the API says it. Safe on the thread pool. */
#pragma once

#include "capture.h"
#include "hutch/wire/launch.h"
#include "request.h"

/* In the order of enum channel, ending with NULL. */
extern const char *const channel_names[];

struct outcome {
    struct process_report report;
    struct command_settings settings;
    struct limits limits;
    bool has_volume;
    uint64_t memory_peak_bytes; /* The session's, if the kernel has killed something. */
    struct capture output[CELL_CHANNEL_COUNT];
    const char *exception; /* A cell's traceback, for the hint. May be NULL. */
    bool has_rules;
    json_t *refusals; /* From refusals_explain(). */
};

const char *result_status_name(const struct process_report *report);
/* Null for 0. */
json_t *result_signal_name(uint32_t number);

/* The fields that every view of a process has: `ok`, `status`, `exit_code` and so on. */
json_t *result_describe_ending(const struct process_report *report);

/* Adds `stdout`, `stderr` and the counts of their dropped bytes. */
void result_add_output(json_t *result, struct outcome *outcome);

json_t *result_describe(struct outcome *outcome);
