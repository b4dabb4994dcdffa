/* The calls of process.Process that write to a process's input, or close it. */
#pragma once

#include "hutch/api/call.h"

/* Only `process`, which selects one. */
extern const struct field e2b_selection_fields[];
extern const struct field e2b_send_input_fields[];

void e2b_send_input(struct api_call *call);
void e2b_close_stdin(struct api_call *call);
/* Takes its body raw. */
void e2b_stream_input(struct api_call *call);
