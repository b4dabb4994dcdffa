/* Finding a task in init. */
#pragma once

#include "hutch/core/task.h"

/* task_find(), for one that has ended too. */
struct process_query *search_task(struct session *session, json_t *selector,
                                  struct json_callback callback);
