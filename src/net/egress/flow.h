/* One connection from a session, from its door to its end. Only the calls of the first group free
 * a flow, so the others can be followed by more work on it, and must be by flow_advance(). */
#pragma once

#include "state.h"

/* Takes the socket. */
void flow_accept(struct outlet *outlet, enum gate_door door, int fd);
void flow_on_ready(struct end *end, uint32_t events);
void flow_on_tick(struct flow *flow);
void flow_on_change(struct flow *flow);
void flow_stop(struct flow *flow);
/* Does all that can be done without waiting. */
void flow_advance(struct flow *flow);

void flow_enter(struct flow *flow, enum flow_phase phase);
/* Reports the leg, if there is one, and closes it. */
void flow_end_leg(struct flow *flow, enum outcome outcome);
/* Reports it, and tells the session why if it would understand. `detail` may be NULL. */
void flow_refuse(struct flow *flow, enum outcome outcome, const char *detail);
/* With `reset`, the peer cannot take it for the end of the data. */
void flow_close_end(struct end *end, bool reset);
