#include "talk.h"

#include "dial.h"
#include "flow.h"
#include "opening.h"
#include "upstream.h"

#include <string.h>

#define HTTP2_PREFACE "PRI * HTTP/2.0\r\n"

static bool is_tunnel(const struct flow *flow)
{
    return flow->door == GATE_TRANSPARENT || flow->leg.is_tunnel;
}

/* A rule for an address allows all that is served there, under any name. */
static bool agrees(const struct target *target, const struct host *claimed)
{
    return !target->host.name[0] || host_equal(&target->host, claimed);
}

void talk_begin_tunnel(struct flow *flow)
{
    if (flow->door == GATE_PROXY)
        buffer_append_text(&flow->down.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    flow->talk = dial_sends_urls(flow)           ? TALK_HEAD
                 : flow->leg.target.host.name[0] ? TALK_UNKNOWN
                                                 : TALK_OPAQUE;
}

/* Lets the first `size` bytes go on, but for those that already have. */
static void pass(struct flow *flow, size_t size)
{
    struct stream *up = &flow->up;
    buffer_append(&up->out, up->in.data + flow->passed_bytes, size - flow->passed_bytes);
    flow->leg.sent_bytes += size - flow->passed_bytes;
    flow->passed_bytes = 0;
    buffer_consume(&up->in, size);
}

/* What is undecided goes on, since its sender may be waiting for an answer. No server can act on it
 * as TLS or HTTP yet. */
static bool judge_opening(struct flow *flow)
{
    static const enum talk talks[] = {
        [OPENING_TLS] = TALK_HELLO, [OPENING_HTTP] = TALK_HEAD, [OPENING_OTHER] = TALK_OPAQUE};
    const struct buffer *in = &flow->up.in;
    if (in->size == flow->passed_bytes)
        return false;
    enum opening opening = opening_classify(in->data, in->size);
    if (opening != OPENING_UNDECIDED) {
        flow->talk = talks[opening];
        return true;
    }
    buffer_append(&flow->up.out, in->data + flow->passed_bytes, in->size - flow->passed_bytes);
    flow->leg.sent_bytes += in->size - flow->passed_bytes;
    flow->passed_bytes = in->size;
    return true;
}

static bool judge_hello(struct flow *flow)
{
    struct host name;
    enum hello hello = opening_read_hello(flow->up.in.data, flow->up.in.size, &name);
    if (hello == HELLO_MALFORMED)
        flow_refuse(flow, OUTCOME_MALFORMED, NULL);
    else if (hello == HELLO_NAMED && !agrees(&flow->leg.target, &name))
        flow_refuse(flow, OUTCOME_OTHER_NAME, NULL);
    else if (hello != HELLO_PARTIAL)
        flow->talk = TALK_OPAQUE;
    return hello != HELLO_PARTIAL;
}

static const char *read_head(struct flow *flow, size_t size, struct head *head)
{
    struct framing *framing = &flow->up.framing;
    if (!size || size > OPENING_MAX_BYTES)
        return "has a head of over 64 KiB";
    framing_begin(framing, FRAMING_REQUEST);
    if (framing_feed(framing, flow->up.in.data, size) != size || framing->phase == FRAMING_BROKEN ||
        framing->phase == FRAMING_HEAD)
        return "is not well-formed HTTP/1";
    /* Some servers take such a request to have no body, and its chunks for the next request. */
    if (framing->parser.flags & F_CHUNKED && !framing->parser.http_minor)
        return "has chunks, which HTTP/1.0 does not have";
    const char *fault = head_parse(flow->up.in.data, size, head);
    if (!fault && !is_tunnel(flow) && !head->has_target)
        return "needs a whole URL, as for any proxy";
    if (!fault && is_tunnel(flow) && framing->parser.method == HTTP_CONNECT)
        return "is a CONNECT inside a tunnel";
    return fault;
}

/* False if the leg must change and cannot, since its last answer may not have ended. */
static bool choose_leg(struct flow *flow, const struct target *target, bool for_tunnel)
{
    const struct target *present = &flow->leg.target;
    if (!for_tunnel && present->port == target->port && host_equal(&present->host, &target->host))
        return true;
    if (flow->reply == REPLY_UNFRAMED)
        return false;
    flow_end_leg(flow, OUTCOME_CLOSED);
    dial_start(flow, target, for_tunnel);
    return true;
}

static void send_request(struct flow *flow, const struct head *head, size_t size)
{
    struct leg *leg = &flow->leg;
    bool is_url = dial_sends_urls(flow);
    unsigned method = flow->up.framing.parser.method;
    if (is_url && method == HTTP_TRACE) {
        flow_refuse(flow, OUTCOME_MALFORMED, "is a TRACE, which the upstream proxy might echo");
        return;
    }
    if (leg->is_tunnel && !is_url) {
        pass(flow, size);
    } else {
        head_write(head, &leg->target, is_url ? upstream_authorization(leg->upstream) : NULL,
                   &flow->up.out);
        leg->sent_bytes += flow->up.out.size;
        buffer_consume(&flow->up.in, size);
    }
    framing_begin(&flow->down.framing,
                  method == HTTP_HEAD ? FRAMING_RESPONSE_TO_HEAD : FRAMING_RESPONSE);
    flow->reply = flow->reply == REPLY_UNFRAMED ? REPLY_UNFRAMED : REPLY_DUE;
    flow->talk = flow->up.framing.phase == FRAMING_WHOLE ? TALK_HEAD : TALK_BODY;
}

static void take_request(struct flow *flow, const struct head *head, size_t size)
{
    bool is_connect = flow->up.framing.parser.method == HTTP_CONNECT;
    const struct target target = is_tunnel(flow) ? flow->leg.target : head->target;
    if (!is_connect && ((head->has_target && !agrees(&target, &head->target.host)) ||
                        (head->has_host && !agrees(&target, &head->host.host)))) {
        if (!is_tunnel(flow)) {
            flow_end_leg(flow, OUTCOME_CLOSED);
            flow->leg = (struct leg){target, .started_ms = outlet_now_ms(flow->outlet)};
        }
        flow_refuse(flow, OUTCOME_OTHER_NAME, NULL);
        return;
    }
    if (!is_tunnel(flow) && !choose_leg(flow, &target, is_connect))
        flow->reply = REPLY_LAST;
    else if (is_connect)
        buffer_consume(&flow->up.in, size);
    else if (flow->leg.target.port)
        send_request(flow, head, size);
}

/* The server is told that no more comes, so that it closes and the session does not wait. */
static void drop_requests(struct flow *flow)
{
    struct buffer *in = &flow->up.in;
    if (strspn(in->data, "\r\n") < in->size)
        (void)shutdown(flow->outer.fd, SHUT_WR);
    buffer_free(in);
}

static bool judge_head(struct flow *flow)
{
    struct buffer *in = &flow->up.in;
    if (flow->reply == REPLY_LAST)
        drop_requests(flow);
    if (flow->reply == REPLY_DUE || flow->reply == REPLY_LAST)
        return false;
    size_t size = head_measure(in->data, in->size);
    if (!size && in->size < OPENING_MAX_BYTES)
        return false;
    if (is_tunnel(flow) && !dial_sends_urls(flow) &&
        strncmp(in->data, HTTP2_PREFACE, strlen(HTTP2_PREFACE)) == 0) {
        flow->talk = TALK_OPAQUE;
        return true;
    }
    struct head head;
    const char *fault = read_head(flow, size, &head);
    if (!fault) {
        take_request(flow, &head, size);
        return true;
    }
    if (!is_tunnel(flow))
        flow_end_leg(flow, OUTCOME_CLOSED);
    flow_refuse(flow, OUTCOME_MALFORMED, fault);
    return true;
}

static void note_request_progress(struct flow *flow)
{
    if (flow->up.framing.phase == FRAMING_WHOLE)
        flow->talk = TALK_HEAD;
}

static bool judge_body(struct flow *flow)
{
    size_t size = framing_feed(&flow->up.framing, flow->up.in.data, flow->up.in.size);
    if (flow->up.framing.phase == FRAMING_BROKEN)
        flow_refuse(flow, OUTCOME_MALFORMED, "has a malformed chunk");
    else
        pass(flow, size);
    note_request_progress(flow);
    return true;
}

static bool judge_nothing(struct flow *flow)
{
    pass(flow, flow->up.in.size);
    return true;
}

bool talk_judge(struct flow *flow)
{
    static bool (*const judges[])(struct flow *) = {
        [TALK_UNKNOWN] = judge_opening, [TALK_HELLO] = judge_hello,    [TALK_HEAD] = judge_head,
        [TALK_BODY] = judge_body,       [TALK_OPAQUE] = judge_nothing,
    };
    return judges[flow->talk](flow);
}

static void note_reply_progress(struct flow *flow)
{
    struct framing *framing = &flow->down.framing;
    unsigned status = framing->parser.status_code;
    if (framing->phase < FRAMING_WHOLE)
        return;
    if (framing->phase == FRAMING_BROKEN) {
        /* An upstream proxy's next answer could be a 407, which would go by unseen. */
        flow->reply = dial_sends_urls(flow) ? REPLY_LAST : REPLY_UNFRAMED;
    } else if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        flow->reply = REPLY_LAST;
        flow->talk = flow->up.framing.parser.upgrade ? TALK_OPAQUE : flow->talk;
    } else if (status / 100 == 1) {
        framing_begin(framing, framing->kind);
    } else {
        bool goes_on = framing->keeps_alive && flow->up.framing.keeps_alive;
        flow->reply = goes_on ? REPLY_NONE : REPLY_LAST;
    }
}

void talk_judge_reply(struct flow *flow)
{
    struct stream *down = &flow->down;
    size_t size = 0;
    while (flow->reply == REPLY_DUE && size < down->in.size) {
        size += framing_feed(&down->framing, down->in.data + size, down->in.size - size);
        if (down->framing.parser.status_code == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED &&
            dial_sends_urls(flow)) {
            flow->reply = REPLY_NONE;
            flow_refuse(flow, OUTCOME_UPSTREAM_REFUSED, "status 407");
            return;
        }
        note_reply_progress(flow);
    }
    /* What no request asked for would pass for the answer to the next, perhaps another host's. */
    bool is_unasked = size < down->in.size && flow->reply == REPLY_NONE && !is_tunnel(flow);
    buffer_append(&down->out, down->in.data, is_unasked ? size : down->in.size);
    buffer_free(&down->in);
    if (is_unasked && talk_is_between_requests(flow)) {
        flow_end_leg(flow, OUTCOME_CLOSED);
        flow_enter(flow, FLOW_ASKING);
    }
}

uint64_t talk_opaque_bytes(const struct flow *flow, const struct stream *stream)
{
    if (stream == &flow->up ? flow->talk == TALK_BODY : flow->reply == REPLY_DUE)
        return stream->framing.opaque_bytes;
    bool is_opaque = stream == &flow->up ? flow->talk == TALK_OPAQUE
                                         : flow->reply != REPLY_NONE || is_tunnel(flow);
    return is_opaque ? UINT64_MAX : 0;
}

void talk_on_skipped(struct flow *flow, struct stream *stream, size_t size)
{
    if (stream == &flow->up ? flow->talk != TALK_BODY : flow->reply != REPLY_DUE)
        return;
    framing_skip(&stream->framing, size);
    (stream == &flow->up ? note_request_progress : note_reply_progress)(flow);
}

bool talk_is_waiting(const struct flow *flow)
{
    return flow->talk == TALK_HEAD && flow->reply == REPLY_DUE;
}

bool talk_is_between_requests(const struct flow *flow)
{
    return !is_tunnel(flow) && flow->talk == TALK_HEAD && flow->reply == REPLY_NONE;
}

bool talk_explain(struct flow *flow, struct verdict verdict)
{
    static const char access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    if (flow->talk == TALK_HELLO) {
        buffer_append(&flow->down.out, access_denied, sizeof(access_denied));
        return true;
    }
    bool has_place =
        flow->phase == FLOW_OPEN ? flow->reply == REPLY_NONE : flow->door == GATE_PROXY;
    if (has_place)
        report_explain(&flow->leg, verdict, &flow->down.out);
    return has_place;
}
