/* The services that a session has from its template. Each one's output is that of a process. */
#pragma once

#include "hutch/core/process.h"

extern const struct field service_list_fields[];

/* Takes no id. */
process_call service_list;
