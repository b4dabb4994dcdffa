/* Watching a terminal or a background process until there is something to show: its screen, or
 * else its output. The arguments `wait_s`, `wait_for` and `cursor` say how. Each of the first two
 * functions ends the use. */
#pragma once

#include "tool_use.h"

/* Takes the fields of a new process, which is ended again if the call is cancelled. */
void tool_watch_start(struct tool_use *use, json_t *fields);

/* With `settles` and no other wish, it waits briefly for the output to pause. */
void tool_watch(struct tool_use *use, const char *id, bool settles);

/* A `rule` for `cursor`. */
const char *tool_watch_cursor_rule(const char *text);
