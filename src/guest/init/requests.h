/* What init does for each of the loop's messages. */
#pragma once

#include "hutch/wire/message.h"
#include "init.h"

void requests_handle(struct init *init, struct wire_reader *request, struct wire_fds *fds);

/* The daemon has gone: nobody waits any more, and what was attached to it is killed. */
void requests_abandon(struct init *init);
