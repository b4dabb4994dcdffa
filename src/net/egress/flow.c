#include "flow.h"

#include "dial.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "report.h"
#include "stream.h"
#include "talk.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

enum { ASKING_MS = 120000, PARTING_MS = 10000, IDLE_MS = 3600000, HALF_CLOSED_IDLE_MS = 300000 };

void flow_close_end(struct end *end, bool reset)
{
    /* Set either way: the socket has its door's options, and a wait here would be the loop's. */
    if (end->fd >= 0)
        (void)setsockopt(end->fd, SOL_SOCKET, SO_LINGER, &(struct linger){reset, 0},
                         sizeof(struct linger));
    /* Closing leaves it in the set while anything else holds it, as a reader of /proc does. */
    (void)outlet_watch(end->flow->outlet, end, 0);
    fd_close(&end->fd);
    end->watched = 0;
}

void flow_enter(struct flow *flow, enum flow_phase phase)
{
    flow->phase = phase;
    flow->since_ms = outlet_now_ms(flow->outlet);
    if (phase == FLOW_OPEN && flow->leg.is_tunnel)
        talk_begin_tunnel(flow);
}

void flow_end_leg(struct flow *flow, enum outcome outcome)
{
    if (flow->leg.target.port || outcome >= OUTCOME_NO_RULE)
        report_outcome(flow->outlet, flow->door, &flow->leg, outcome);
    lookup_abandon(flow->leg.lookup);
    json_decref(flow->leg.upstream);
    flow->leg = (struct leg){0};
    flow_close_end(&flow->outer, outcome != OUTCOME_CLOSED);
    buffer_free(&flow->up.out);
    buffer_free(&flow->down.in);
}

static void end(struct flow *flow, enum outcome outcome)
{
    flow_end_leg(flow, outcome);
    flow_close_end(&flow->inner, outcome != OUTCOME_CLOSED);
    flow_enter(flow, FLOW_ENDED);
}

void flow_refuse(struct flow *flow, enum outcome outcome, const char *detail)
{
    if (!talk_explain(flow, (struct verdict){outcome, detail})) {
        end(flow, outcome);
        return;
    }
    flow_end_leg(flow, outcome);
    flow->up.phase = STREAM_FLOWING;
    flow->down.phase = STREAM_DRAINING;
    flow_enter(flow, FLOW_REFUSING);
}

static bool has_delivered_all(const struct flow *flow)
{
    int queued = 0;
    return !flow->down.out.size && (ioctl(flow->inner.fd, SIOCOUTQNSD, &queued) < 0 || !queued);
}

static void on_leg_ended(struct flow *flow, bool is_broken)
{
    if (talk_is_between_requests(flow)) {
        flow_end_leg(flow, OUTCOME_CLOSED);
        flow->up.phase = flow->up.phase == STREAM_FLOWING ? STREAM_FLOWING : STREAM_DRAINING;
        flow_enter(flow, FLOW_ASKING);
    } else if (is_broken) {
        flow_end_leg(flow, OUTCOME_RESET);
        flow_enter(flow, FLOW_BREAKING);
    } else {
        flow->down.phase = STREAM_DRAINING;
    }
}

static void read_outer(struct flow *flow)
{
    struct intake intake = stream_read(flow, &flow->down, talk_opaque_bytes(flow, &flow->down));
    flow->leg.received_bytes += intake.size;
    if (intake.is_opaque)
        talk_on_skipped(flow, &flow->down, intake.size);
    /* A failed write has taken the socket's error, and leaves what looks like a clean end. */
    if (intake.has_ended)
        on_leg_ended(flow, intake.is_broken || flow->up.phase == STREAM_BROKEN);
}

static void read_inner(struct flow *flow)
{
    bool is_open = flow->phase == FLOW_OPEN;
    struct intake intake =
        stream_read(flow, &flow->up, is_open ? talk_opaque_bytes(flow, &flow->up) : 0);
    if (intake.is_opaque) {
        flow->leg.sent_bytes += intake.size;
        talk_on_skipped(flow, &flow->up, intake.size);
    }
    if (intake.is_broken)
        end(flow, OUTCOME_RESET);
    else if (intake.has_ended)
        flow->up.phase = STREAM_DRAINING;
}

static bool is_talking(const struct flow *flow)
{
    return flow->phase == FLOW_ASKING || flow->phase == FLOW_OPEN;
}

/* Gives whether to try again. The session's bytes are judged only once the last have gone. */
static bool relay(struct flow *flow)
{
    if (flow->phase == FLOW_OPEN && flow->down.in.size)
        talk_judge_reply(flow);
    if (flow->phase == FLOW_OPEN)
        stream_flush(&flow->up, flow->outer.fd);
    return is_talking(flow) && flow->up.in.size && !flow->up.out.size &&
           flow->up.phase <= STREAM_DRAINING && talk_judge(flow);
}

static void pass_ends_on(struct flow *flow)
{
    struct stream *up = &flow->up;
    struct stream *down = &flow->down;
    bool has_sent_all = up->phase == STREAM_DRAINING && !(up->in.size && talk_is_waiting(flow));
    if (flow->phase == FLOW_OPEN && has_sent_all)
        stream_shut(up, flow->outer.fd);
    if (flow->phase == FLOW_ASKING && has_sent_all)
        down->phase = STREAM_DRAINING;
    if (down->phase == STREAM_DRAINING)
        stream_shut(down, flow->inner.fd);
    bool is_up_over =
        flow->phase == FLOW_OPEN ? up->phase >= STREAM_SHUT : up->phase > STREAM_FLOWING;
    if (down->phase == STREAM_BROKEN || (flow->phase == FLOW_BREAKING && has_delivered_all(flow)))
        end(flow, OUTCOME_RESET);
    else if (down->phase == STREAM_SHUT && is_up_over)
        end(flow, up->phase == STREAM_BROKEN ? OUTCOME_RESET : OUTCOME_CLOSED);
}

static int watch(struct flow *flow)
{
    const struct stream *up = &flow->up;
    const struct stream *down = &flow->down;
    uint32_t inner = down->out.size ? EPOLLOUT : 0;
    uint32_t outer = flow->phase == FLOW_CONNECTING ? EPOLLOUT
                     : flow->phase == FLOW_GREETING ? EPOLLIN
                                                    : 0;
    bool has_room = is_talking(flow) && !up->out.size && !(up->in.size && talk_is_waiting(flow));
    if (up->phase == STREAM_FLOWING && (has_room || flow->phase == FLOW_REFUSING))
        inner |= EPOLLIN;
    if (flow->phase == FLOW_OPEN)
        outer = (up->out.size ? EPOLLOUT : 0) |
                (down->phase == STREAM_FLOWING && !down->out.size ? EPOLLIN : 0);
    int rc = outlet_watch(flow->outlet, &flow->inner, inner);
    return rc < 0 ? rc : outlet_watch(flow->outlet, &flow->outer, outer);
}

static void release(struct flow *flow)
{
    list_remove(&flow->link);
    flow->outlet->flow_count--;
    flow->outlet->egress->flow_count--;
    buffer_free(&flow->up.in);
    buffer_free(&flow->down.out);
    buffer_free(&flow->up.out);
    free(flow);
}

void flow_advance(struct flow *flow)
{
    while (relay(flow))
        continue;
    if (flow->phase == FLOW_REFUSING || !flow->up.in.size)
        buffer_free(&flow->up.in);
    if (flow->phase != FLOW_ENDED) {
        stream_flush(&flow->down, flow->inner.fd);
        pass_ends_on(flow);
    }
    if (flow->phase != FLOW_ENDED && watch(flow) < 0)
        end(flow, OUTCOME_RESET);
    if (flow->phase == FLOW_ENDED)
        release(flow);
}

void flow_on_ready(struct end *end, uint32_t events)
{
    struct flow *flow = end->flow;
    bool is_readable = (end->watched & EPOLLIN) && (events & ~(uint32_t)EPOLLOUT);
    if (flow->phase == FLOW_OPEN)
        flow->since_ms = outlet_now_ms(flow->outlet);
    if (end == &flow->outer && flow->phase != FLOW_OPEN)
        dial_on_ready(flow);
    else if (is_readable)
        (end == &flow->inner ? read_inner : read_outer)(flow);
    flow_advance(flow);
}

void flow_on_tick(struct flow *flow)
{
    uint64_t waited_ms = outlet_now_ms(flow->outlet) - flow->since_ms;
    bool is_whole = flow->up.phase == STREAM_FLOWING && flow->down.phase == STREAM_FLOWING;
    if (flow->phase == FLOW_OPEN) {
        if (waited_ms < (is_whole ? IDLE_MS : HALF_CLOSED_IDLE_MS))
            return;
        end(flow, OUTCOME_IDLE);
    } else if (flow->leg.target.port) {
        dial_on_tick(flow);
    } else if (waited_ms >= (flow->phase == FLOW_ASKING ? ASKING_MS : PARTING_MS)) {
        end(flow, flow->phase == FLOW_BREAKING ? OUTCOME_RESET : OUTCOME_CLOSED);
    }
    flow_advance(flow);
}

void flow_on_change(struct flow *flow)
{
    if (!flow->leg.target.port || dial_is_allowed(flow))
        return;
    end(flow, OUTCOME_REVOKED);
    release(flow);
}

void flow_stop(struct flow *flow)
{
    end(flow, OUTCOME_STOPPED);
    release(flow);
}

/* The last quarter is kept for sessions that have few, so that some cannot take all. */
static bool has_room(const struct outlet *outlet)
{
    enum { FEW = 8 };
    const struct egress *egress = outlet->egress;
    size_t most = egress->max_flows - (outlet->flow_count < FEW ? 0 : egress->max_flows / 4);
    return outlet->flow_count < egress->max_session_flows && egress->flow_count < most;
}

static struct target read_destination(int fd)
{
    union socket_address local = {0};
    struct target target = {0};
    if (getsockname(fd, &local.any, &(socklen_t){sizeof(local)}) == 0)
        target.host.address = address_from_socket(&local.any, &target.port);
    return target;
}

void flow_accept(struct outlet *outlet, enum gate_door door, int fd)
{
    bool is_admitted = has_room(outlet);
    struct flow *flow = memory_alloc(sizeof(*flow));
    *flow = (struct flow){.outlet = outlet,
                          .door = door,
                          .inner = {fd, 0, flow},
                          .outer = {-1, 0, flow},
                          .talk = TALK_HEAD};
    list_append(&outlet->flows, &flow->link);
    outlet->flow_count++;
    outlet->egress->flow_count++;
    flow_enter(flow, FLOW_ASKING);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    const struct target target = door == GATE_PROXY ? (struct target){0} : read_destination(fd);
    if (!is_admitted) {
        /* There is no room to wait for its request either. */
        flow->leg = (struct leg){target, .started_ms = flow->since_ms};
        (void)dial_restore_name(outlet->session, &flow->leg.target.host);
        flow_refuse(flow, OUTCOME_TOO_MANY, NULL);
        flow->up.phase = STREAM_SHUT;
    } else if (door == GATE_TRANSPARENT) {
        dial_start(flow, &target, true);
    }
    flow_advance(flow);
}
