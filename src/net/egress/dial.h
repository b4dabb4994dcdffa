/* Making a flow's leg: checking its target, looking it up, and connecting to the very address that
 * was checked. Each call leaves the flow open, refused, or in a phase on the way. */
#pragma once

#include "state.h"

/* The flow has no leg. A session's stand-in address is taken for its name. */
void dial_start(struct flow *flow, const struct target *target, bool is_tunnel);

/* Turns a stand-in address into its name. False for one that stands for nothing. */
bool dial_restore_name(const struct session *session, struct host *host);

/* For a flow that is connecting or greeting. */
void dial_on_ready(struct flow *flow);
/* Ends an attempt that has taken too long. */
void dial_on_tick(struct flow *flow);

/* Whether the session's rules, as they are now, allow the leg. */
bool dial_is_allowed(const struct flow *flow);

/* Whether requests go to the upstream proxy as URLs, with no tunnel. */
bool dial_sends_urls(const struct flow *flow);
