/* The two calls of process.Process that answer with a process's events. */
#pragma once

#include "hutch/api/call.h"

extern const struct field e2b_start_fields[];
extern const struct field e2b_pty_fields[];

void e2b_start_process(struct api_call *call);
void e2b_connect_process(struct api_call *call);

/* The `config` that a task's note stands for. */
json_t *e2b_config_of(const char *note);
