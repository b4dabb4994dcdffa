/* Brings every TCP connection that a session makes to an IPv4 address not its own to one listening
 * socket. The session gets no device: a route says that all addresses are local, and a BPF program
 * chooses the socket. */
#pragma once

#include "hutch/base/error.h"

#include <sys/types.h>

/* The socket comes from the loop, and is refused unless its network namespace belongs to the
 * session whose root is `root_id`. The caller is left in that namespace. Gives the program's link:
 * the diversion lasts while that is open. May be done again once it has closed. */
int divert_connections(int listener_fd, uid_t root_id, struct error *err);
