/* The routes that a session reaches through the broker. They go the way of every other call, but
 * the socket says whose they are, and the handlers check the token. */
#pragma once

#include "call.h"

/* They have no key to show first, so they get little room. */
enum { INSIDE_MAX_BODY_BYTES = 32 * 1024 };

/* Ending with NULL. */
extern const struct rest_route *const rest_inside_tables[];
