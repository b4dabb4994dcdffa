/* One sentence for a model, when a rule of the sandbox is the likely cause of what it sees. A hint
 * never repeats the session's own words, which could be instructions, but for the end of a host
 * name that was refused. */
#pragma once

#include "result.h"

/* A string or null. The output has been joined. */
json_t *hint_for(const struct outcome *outcome);
