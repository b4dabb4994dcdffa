/* Which of the session's limits were met while a process ran. The kernel counts for the session as
 * a whole, so a sign does not say which process met the limit. */
#pragma once

#include "process.h"

void signs_begin(struct process *process);

/* Fills in the report's signs and its disk usage. */
void signs_end(struct process *process);
