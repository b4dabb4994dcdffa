/* How the result of a command, a cell or a registry tool is shown to a model. */
#pragma once

#include "tool_result.h"

/* Its output, displays, value, exception and ending. */
void tool_run_show(struct tool_result *result, const json_t *run);

/* Only its status, exit code and hint. This also takes the record of a process that has ended. */
void tool_run_show_ending(struct tool_result *result, const json_t *run);
