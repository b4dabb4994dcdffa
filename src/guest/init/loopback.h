/* Connections to the session's own ports, made for a loop that cannot enter its network. */
#pragma once

#include "hutch/wire/message.h"

struct init;

/* Answers an INIT_CONNECT, unless it fails. Init keeps nothing of the connection. */
int loopback_connect(struct init *init, struct wire_reader *request, const struct wire_fds *fds,
                     struct error *err);

/* Gives a socket. It does not wait: a listener whose queue is full would hold init up. */
int loopback_start_connecting(uint32_t family, uint16_t port);
