/* What is said on a flow. Requests to the proxy choose its target. In a tunnel to a name, a TLS
 * hello and every HTTP request must agree with that name before the server gets them whole.
 *
 * A request goes on only once the one before has been answered, since that answer may leave HTTP.
 */
#pragma once

#include "report.h"

void talk_begin_tunnel(struct flow *flow);

/* Judges some of `up.in`. Gives whether anything came of it. */
bool talk_judge(struct flow *flow);
/* Judges all of `down.in`. */
void talk_judge_reply(struct flow *flow);

/* How many of a stream's next bytes need no judging, and the note that some have gone by. */
uint64_t talk_opaque_bytes(const struct flow *flow, const struct stream *stream);
void talk_on_skipped(struct flow *flow, struct stream *stream, size_t size);

/* Whether the session's next request must wait for an answer. */
bool talk_is_waiting(const struct flow *flow);
/* Whether the leg can go without the session's noticing. */
bool talk_is_between_requests(const struct flow *flow);

/* Queues a refusal in the session's protocol, or gives false if there is no place for one. */
bool talk_explain(struct flow *flow, struct verdict verdict);
