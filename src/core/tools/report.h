/* What publishing has found: {summary, checks, errors, warnings}. It is kept here, out of the
 * session's reach, and a later step can only add to it. */
#pragma once

#include "answer.h"

json_t *report_new(void);

/* Marks a check as run. It has passed unless it has an error. */
void report_pass(json_t *report, enum check check);

/* Adds {errors, warnings}. */
void report_add_findings(json_t *report, const json_t *findings);

/* Both take what sandbox_run() gave. The second judges test `number`, counted from 1, or with no
 * test only that the tool loads. It is safe on the thread pool. */
void report_add_step(json_t *report, enum check check, const json_t *result);
void report_add_run(json_t *report, const json_t *test, size_t number, const json_t *result);

void report_warn(json_t *report, enum check check, const char *message);

bool report_has_errors(const json_t *report);
bool report_has_failed(const json_t *report, enum check check);

/* Writes the summary. */
void report_close(json_t *report);
