#include "ending.h"

#include "hutch/base/memory.h"

void ending_signals(sigset_t *signals)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    (void)sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            (void)sigaddset(signals, ending[i]);
    }
}
