#include "report.h"

#include "hutch/base/number.h"
#include "hutch/core/audit.h"
#include "hutch/core/metrics.h"

/* A session must not be able to fill the disk with events, nor hide its connections in denials. */
enum {
    REFILL_MS = 10000,
    DENIALS_AT_ONCE = 100,
    DENIALS_IN_A_REFILL = 10,
    CONNECTIONS_AT_ONCE = 5000,
    CONNECTIONS_IN_A_REFILL = 200,
};

static const struct {
    const char *name;
    enum http_status status;
    const char *words;
} outcomes[OUTCOME_COUNT] = {
    [OUTCOME_CLOSED] = {"closed"},
    [OUTCOME_RESET] = {"reset"},
    [OUTCOME_IDLE] = {"idle"},
    [OUTCOME_STOPPED] = {"stopped"},
    [OUTCOME_UNRESOLVED] = {"unresolved", 502, "the name has no address"},
    [OUTCOME_UNREACHABLE] = {"unreachable", 502, "it is allowed, but could not be connected to"},
    [OUTCOME_TIMEOUT] = {"timeout", 504, "it is allowed, but did not answer in time"},
    [OUTCOME_UPSTREAM_REFUSED] = {"upstream_refused", 502, "the upstream proxy refused it"},
    [OUTCOME_NO_RULE] = {"no_rule", 403, "no network rule allows it"},
    [OUTCOME_PRIVATE_ADDRESS] = {"private_address", 403,
                                 "its address is not public, and no range rule allows it"},
    [OUTCOME_OWN_LISTENER] = {"own_listener", 403, "the daemon's own port is never reachable"},
    [OUTCOME_OTHER_NAME] = {"other_name", 403,
                            "the TLS server name or Host header is another host's"},
    [OUTCOME_MALFORMED] = {"malformed", 400, "the request or TLS hello cannot be checked"},
    [OUTCOME_TOO_MANY] = {"too_many", 503, "too many connections are open"},
    [OUTCOME_REVOKED] = {"revoked", 403, "the rule that allowed it was removed"},
};

static const char *const door_names[] = {
    [GATE_PROXY] = "proxy", [GATE_TRANSPARENT] = "transparent", [GATE_DNS] = "dns"};

static void record(struct outlet *outlet, const char *type, json_t *data)
{
    audit_record(outlet->egress->core, (struct event){type, NULL, session_tenant(outlet->session),
                                                      session_id(outlet->session), data});
}

static json_t *describe(const struct outlet *outlet, enum gate_door door, const struct leg *leg,
                        enum outcome outcome)
{
    char destination[TARGET_TEXT_SIZE];
    char address[HOST_TEXT_SIZE];
    const struct host reached = {.address = leg->address};
    return json_pack("{ss? ss? ss sb ss sI sI sI}", "destination",
                     leg->target.port ? target_format(&leg->target, destination) : NULL, "address",
                     leg->has_address ? host_format(&reached, address) : NULL, "via",
                     door_names[door], "upstream_proxy", leg->upstream != NULL, "reason",
                     outcomes[outcome].name, "sent_bytes", (json_int_t)leg->sent_bytes,
                     "received_bytes", (json_int_t)leg->received_bytes, "duration_ms",
                     (json_int_t)(leg->target.port ? outlet_now_ms(outlet) - leg->started_ms : 0));
}

/* False if the event is only to be counted. */
static bool spend(struct outlet *outlet, bool is_denial)
{
    (void)report_tick(outlet);
    struct allowance *allowance = is_denial ? &outlet->denials : &outlet->connections;
    bool has_room = allowance->spent < (is_denial ? DENIALS_AT_ONCE : CONNECTIONS_AT_ONCE);
    allowance->spent += has_room;
    allowance->skipped += !has_room;
    return has_room;
}

void report_outcome(struct outlet *outlet, enum gate_door door, const struct leg *leg,
                    enum outcome outcome)
{
    char destination[TARGET_TEXT_SIZE];
    if (outcomes[outcome].words)
        gate_note_denial(outlet->session,
                         leg->target.port ? target_format(&leg->target, destination) : "the proxy",
                         outcomes[outcome].words);
    struct core *core = outlet->egress->core;
    metrics_add(core, METRIC_EGRESS_CONNECTIONS, door_names[door], outcomes[outcome].name, 1);
    metrics_add(core, METRIC_EGRESS_BYTES, "sent", "", leg->sent_bytes);
    metrics_add(core, METRIC_EGRESS_BYTES, "received", "", leg->received_bytes);

    bool is_denial = outcome >= OUTCOME_NO_RULE;
    if (spend(outlet, is_denial)) {
        record(outlet, is_denial ? "network.denied" : "network.allowed",
               describe(outlet, door, leg, outcome));
        return;
    }
    outlet->skipped_sent_bytes += leg->sent_bytes;
    outlet->skipped_received_bytes += leg->received_bytes;
}

void report_refused_name(struct outlet *outlet, const char *name)
{
    enum outcome outcome = name ? OUTCOME_NO_RULE : OUTCOME_MALFORMED;
    metrics_add(outlet->egress->core, METRIC_EGRESS_CONNECTIONS, door_names[GATE_DNS],
                outcomes[outcome].name, 1);
    if (!spend(outlet, true))
        return;
    json_t *data = describe(outlet, GATE_DNS, &(struct leg){0}, outcome);
    if (name)
        (void)json_object_set_new(data, "destination", json_string(name));
    record(outlet, "network.denied", data);
}

void report_explain(const struct leg *leg, struct verdict verdict, struct buffer *out)
{
    auto_buffer struct buffer body = {0};
    char destination[TARGET_TEXT_SIZE];
    buffer_append_text(&body, "hutch: ");
    if (leg->target.port)
        buffer_printf(&body, "%s: ", target_format(&leg->target, destination));
    buffer_append_text(&body, outcomes[verdict.outcome].words);
    if (verdict.detail)
        buffer_printf(&body, ": %s%s", verdict.outcome == OUTCOME_MALFORMED ? "it " : "",
                      verdict.detail);
    enum http_status status = outcomes[verdict.outcome].status;
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\n%s\n",
                  status, http_status_str(status), body.size + 1, body.data);
}

void report_sum_up(struct outlet *outlet)
{
    if (!outlet->denials.skipped && !outlet->connections.skipped)
        return;
    record(outlet, "network.more",
           json_pack("{sI sI sI sI}", "denied", (json_int_t)outlet->denials.skipped, "allowed",
                     (json_int_t)outlet->connections.skipped, "sent_bytes",
                     (json_int_t)outlet->skipped_sent_bytes, "received_bytes",
                     (json_int_t)outlet->skipped_received_bytes));
    outlet->denials.skipped = outlet->connections.skipped = 0;
    outlet->skipped_sent_bytes = outlet->skipped_received_bytes = 0;
}

bool report_tick(struct outlet *outlet)
{
    uint64_t refills = (outlet_now_ms(outlet) - outlet->refilled_ms) / REFILL_MS;
    if (refills)
        report_sum_up(outlet);
    outlet->refilled_ms += refills * REFILL_MS;
    outlet->denials.spent -= number_min(outlet->denials.spent, refills * DENIALS_IN_A_REFILL);
    outlet->connections.spent -=
        number_min(outlet->connections.spent, refills * CONNECTIONS_IN_A_REFILL);
    return outlet->denials.skipped || outlet->connections.skipped;
}
