/* The programs in src/guest/tools, which are built into the daemon. */
#pragma once

#include "definition.h"

enum harness { HARNESS_PREPARE, HARNESS_CALL };

/* The command that runs it, as an array. */
json_t *harness_argv(enum tool_language language, enum harness harness);
