/* Egress's state. A session has an outlet, and each connection that it makes is a flow. A flow has
 * at most one leg at a time: the daemon's own connection to a destination. */
#pragma once

#include "framing.h"
#include "head.h"
#include "hutch/core/gate.h"
#include "hutch/net/egress.h"
#include "lookup.h"

#include <sys/epoll.h>

struct egress {
    struct core *core;
    uint16_t listener_port;
    size_t max_flows;
    size_t max_session_flows;
    json_t *upstream; /* The configuration's upstream_proxy, or NULL. */
    size_t flow_count;
    struct lookups lookups;
    int pipe_fds[2]; /* For every splice. Made on first use, and empty between them. */
};

/* A socket in an outlet's epoll set. */
struct end {
    int fd;
    uint32_t watched;
    struct flow *flow; /* NULL for a door. */
};

struct allowance {
    uint64_t spent;
    uint64_t skipped;
};

struct outlet {
    struct egress *egress;
    struct session *session;
    int epoll_fd;
    uv_poll_t poll;
    uv_timer_t timer;
    struct end doors[GATE_TRANSPARENT + 1];
    struct list flows;
    size_t flow_count;

    struct allowance denials;
    struct allowance connections;
    uint64_t skipped_sent_bytes;
    uint64_t skipped_received_bytes;
    uint64_t refilled_ms;
};

/* How a leg ended, or why there was none. */
enum outcome {
    OUTCOME_CLOSED,
    OUTCOME_RESET,
    OUTCOME_IDLE,
    OUTCOME_STOPPED,
    OUTCOME_UNRESOLVED,
    OUTCOME_UNREACHABLE,
    OUTCOME_TIMEOUT,
    OUTCOME_UPSTREAM_REFUSED,
    /* The rest are denials. */
    OUTCOME_NO_RULE,
    OUTCOME_PRIVATE_ADDRESS,
    OUTCOME_OWN_LISTENER,
    OUTCOME_OTHER_NAME,
    OUTCOME_MALFORMED,
    OUTCOME_TOO_MANY,
    OUTCOME_REVOKED,
    OUTCOME_COUNT,
};

enum flow_phase {
    FLOW_ASKING, /* It has no leg, and waits for a request to the proxy. */
    FLOW_RESOLVING,
    FLOW_CONNECTING,
    FLOW_GREETING, /* The upstream proxy has been sent CONNECT. */
    FLOW_OPEN,
    FLOW_REFUSING, /* The session is told why, and what it still sends is dropped. */
    FLOW_BREAKING, /* The leg broke. So will the session's side, once it has all that came. */
    FLOW_ENDED,    /* flow_advance() frees it. */
};

/* What the session's next bytes are taken for. */
enum talk { TALK_UNKNOWN, TALK_HELLO, TALK_HEAD, TALK_BODY, TALK_OPAQUE };

enum reply {
    REPLY_NONE, /* No request is unanswered. */
    REPLY_DUE,
    REPLY_LAST,     /* All until the leg closes belongs to it. */
    REPLY_UNFRAMED, /* One could not be parsed, so none is waited for and none leaves HTTP. */
};

enum stream_phase { STREAM_FLOWING, STREAM_DRAINING, STREAM_SHUT, STREAM_BROKEN };

/* One direction. */
struct stream {
    struct buffer in;  /* Read, and not yet judged. */
    struct buffer out; /* Judged, and not yet written. */
    enum stream_phase phase;
    struct framing framing;
};

struct leg {
    struct target target; /* Its port is 0 while there is no leg. */
    json_t *upstream;     /* NULL if it is direct. */
    bool is_tunnel;       /* Not a request to the proxy for a URL. */
    struct lookup *lookup;
    bool has_address;
    struct address address;      /* The target's. */
    struct addresses candidates; /* The target's, or the upstream proxy's. */
    size_t tried;
    uint64_t started_ms;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

struct flow {
    struct list link;
    struct outlet *outlet;
    enum gate_door door;
    enum flow_phase phase;
    uint64_t since_ms; /* When the phase began, or while it is open when bytes last moved. */
    struct end inner;
    struct end outer;
    struct stream up;
    struct stream down;
    struct leg leg;
    enum talk talk;
    enum reply reply;
    size_t passed_bytes; /* Those of `up.in` that went on while the talk was unknown. */
};

static inline uint64_t outlet_now_ms(const struct outlet *outlet)
{
    return uv_now(outlet->poll.loop);
}

/* No events takes it out of the set, where a hang-up would be reported for ever. */
int outlet_watch(struct outlet *outlet, struct end *end, uint32_t events);
