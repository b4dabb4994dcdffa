/* A tool's data, which is to pass through the daemon unchanged. Safe on the thread pool. */
#pragma once

#include "hutch/core/tool.h"

/* tool_dump(), as a JSON string. */
json_t *values_dump(const json_t *value);

/* A sentence that says where an output first differs from the expected one, or NULL. Reals that
 * are apart by no more than rounding count as the same. */
json_t *values_compare(json_t *expected, json_t *actual);
