/* What tasks share with other processes. */
#pragma once

#include "hutch/core/task.h"
#include "hutch/wire/init.h"

json_t *records_describe(const char *id, const struct process_report *report);

/* process_start(), for a task if there are `options`. The caller must then let go of it, by
 * guest_hold(), or it is held back for a follower. */
int records_start(struct session *session, const struct command_request *request,
                  const struct task_options *options, struct json_callback callback,
                  struct error *err);
