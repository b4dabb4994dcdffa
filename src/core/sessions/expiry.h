/* A session's timers: idleness, its lifetime, and how long it is kept once stopped. */
#pragma once

#include "record.h"

void expiry_open(struct session *session);
void expiry_close(struct session *session);

/* Sets the timer for the phase that the session is in. Activity need not call this: a timer that
 * fires early is simply set again. */
void expiry_schedule(struct session *session);

/* Does now what the session's `on_idle` says. */
void expiry_make_idle(struct session *session);
