/* Which addresses are the host's own. */
#pragma once

#include "hutch/core/address.h"

/* Asks the kernel each time, since addresses come and go. True too if it cannot be asked. */
bool locality_is_own(struct address address);
