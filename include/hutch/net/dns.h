/* The name server of a session with a gate. It asks no other: a name that the session's rules allow
 * gets an address that stands for it, and is resolved only when that address is connected to. */
#pragma once

#include "hutch/core/gate.h"

extern const struct gate_server dns_server;
