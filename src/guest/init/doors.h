/* The session's gate. Init only holds it, so that it outlives any daemon: the listening sockets,
 * the file in which the loop notes the names that it has answered, and the link that diverts
 * connections. It reads none of them. */
#pragma once

#include "hutch/wire/message.h"

#include <stdbool.h>

struct init;

struct doors {
    struct wire_fds fds; /* As INIT_OPEN_GATE sends them; none if there is no gate. */
    bool diverts;
    int link_fd;
};

int doors_open(struct init *init, uint32_t tag, int channel_fd, struct error *err);

/* Takes the link. With none, a gate that has none yet is closed. */
void doors_complete(struct doors *doors, struct wire_fds *link);
