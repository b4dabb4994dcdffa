/* The signals by which a person or a limit ends the command. */
#pragma once

#include <signal.h>

/* Those that the command was not started to ignore. */
void ending_signals(sigset_t *signals);
