/* The API's listening sockets, made while the daemon is still root. */
#pragma once

#include "hutch/base/error.h"

/* For a field table: HOST:PORT, with an IPv6 address in brackets. */
const char *listen_rule(const char *text);

/* Returns the socket, and the address that it really has, as HOST:PORT. */
int listen_on_tcp(const char *address, char **bound, struct error *err);

/* In the locked state directory. Anyone may connect, since every call needs a key. */
int listen_in_state_dir(struct error *err);
