/* The core: all of the daemon's state, owned by the loop's thread. Fronts call into it. */
#pragma once

#include <uv.h>

struct core;
struct session;

uv_loop_t *session_loop(const struct session *session);
