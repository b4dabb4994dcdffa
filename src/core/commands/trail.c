#include "trail.h"

#include "../sessions/record.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/core/metrics.h"
#include "hutch/data/text.h"
#include "result.h"

#include <stdio.h>
#include <string.h>

/* Most commands are over sooner, and leave one event. One that a crash cuts off later has still
 * left its start. */
enum { LONG_MS = 1000 };

static const struct {
    const char *name, *started, *finished;
} kinds[] = {
    [TRAIL_EXEC] = {"exec", "exec.started", "exec.finished"},
    [TRAIL_CODE] = {"code", "code.started", "code.finished"},
    [TRAIL_PROCESS] = {"process", "process.started", "process.finished"},
};

struct facts {
    char process_id[ID_SIZE];
    char sha256[2 * sizeof(struct digest) + 1];
    char user[CONTEXT_NAME_SIZE];
    const char *status; /* NULL until its end. */
    const char *killed_by;
    const char *error; /* If set, init gave no report. */
    uint32_t exit_code;
    uint32_t signal;
    uint64_t duration_us;
};

enum trail_stage { TRAIL_NEW, TRAIL_BEGUN, TRAIL_ANNOUNCED };

struct trail {
    uv_timer_t timer;
    struct session *session;
    struct actor actor;
    enum trail_kind kind;
    enum trail_stage stage;
    uint64_t began_us; /* 0 if an earlier daemon began it. */
    struct facts facts;
};

struct trail *trail_new(struct session *session, const struct actor *actor, enum trail_kind kind,
                        const char *process_id)
{
    struct trail *trail = memory_alloc(sizeof(*trail));
    trail->session = session_hold(session);
    trail->actor = *actor;
    trail->kind = kind;
    (void)memccpy(trail->facts.process_id, process_id, '\0', ID_SIZE - 1);
    (void)uv_timer_init(session->core->loop, &trail->timer);
    trail->timer.data = trail;
    return trail;
}

static struct digest digest_command(const json_t *fields)
{
    const json_t *argv = fields_get(fields, "argv");
    if (!argv) {
        const char *text = fields_string(fields, "command", fields_string(fields, "code", ""));
        return digest_of(text, strlen(text));
    }
    auto_buffer struct buffer joined = {0};
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const json_t *argument = json_array_get(argv, i);
        buffer_append(&joined, json_string_value(argument), json_string_length(argument) + 1);
    }
    return digest_of(joined.data, joined.size);
}

void trail_describe(struct trail *trail, const json_t *fields, const char *default_user)
{
    struct facts *facts = &trail->facts;
    struct digest digest = digest_command(fields);
    id_hex(facts->sha256, digest.bytes, sizeof(digest.bytes));
    (void)memccpy(facts->user, fields_string(fields, "user", default_user), '\0',
                  sizeof(facts->user) - 1);
}

void trail_resume(struct trail *trail, const json_t *data)
{
    struct facts *facts = &trail->facts;
    (void)snprintf(facts->sha256, sizeof(facts->sha256), "%s",
                   fields_string(data, "command_sha256", ""));
    (void)snprintf(facts->user, sizeof(facts->user), "%s", fields_string(data, "user", ""));
    trail->stage = TRAIL_ANNOUNCED;
}

static json_t *describe(const void *copy)
{
    const struct facts *facts = copy;
    json_t *data = json_pack("{ss ss so}", "process_id", facts->process_id, "command_sha256",
                             facts->sha256, "user", text_string(facts->user));
    if (!facts->status)
        return data;
    (void)json_object_update_new(
        data, json_pack("{ss so so ss? sf ss*}", "status", facts->status, "exit_code",
                        facts->error ? json_null() : json_integer(facts->exit_code), "signal",
                        result_signal_name(facts->signal), "killed_by", facts->killed_by,
                        "duration_ms", (double)facts->duration_us / 1000, "error", facts->error));
    return data;
}

static void record(const struct trail *trail, const char *type)
{
    const struct session *session = trail->session;
    audit_record_facts(session->core,
                       (struct event){type, &trail->actor, session->tenant, session->id}, describe,
                       &trail->facts, sizeof(trail->facts));
}

static void announce(uv_timer_t *timer)
{
    struct trail *trail = timer->data;
    if (trail->stage == TRAIL_BEGUN)
        record(trail, kinds[trail->kind].started);
    trail->stage = TRAIL_ANNOUNCED;
}

/* The timer keeps the loop running, so no clean exit comes before the first event. */
void trail_begin(struct trail *trail)
{
    trail->stage = TRAIL_BEGUN;
    trail->began_us = clock_monotonic_us();
    if (trail->kind == TRAIL_PROCESS)
        announce(&trail->timer);
    else
        (void)uv_timer_start(&trail->timer, announce, LONG_MS, 0);
}

void trail_expect_end(struct trail *trail)
{
    if (trail->stage == TRAIL_ANNOUNCED)
        (void)uv_timer_start(&trail->timer, announce, LONG_MS, 0);
}

static void on_closed(uv_handle_t *timer)
{
    struct trail *trail = timer->data;
    session_release(trail->session);
    free(trail);
}

static void finish(struct trail *trail)
{
    struct core *core = trail->session->core;
    const struct facts *facts = &trail->facts;
    if (trail->stage != TRAIL_NEW) {
        record(trail, kinds[trail->kind].finished);
        metrics_observe(core, METRIC_COMMANDS, kinds[trail->kind].name, facts->status, 0);
        metrics_observe(core, METRIC_COMMAND_DURATION, kinds[trail->kind].name, "",
                        facts->duration_us);
    }
    uv_close((uv_handle_t *)&trail->timer, on_closed);
}

void trail_end(struct trail *trail, const struct process_report *report, const char *status)
{
    static const char *const killers[PROCESS_STATUS_COUNT] = {
        [PROCESS_TIMEOUT] = "hutch",
        [PROCESS_CPU_LIMIT] = "hutch",
        [PROCESS_CANCELLED] = "hutch",
        [PROCESS_OUT_OF_MEMORY] = "kernel",
    };
    struct facts *facts = &trail->facts;
    facts->status = status;
    facts->killed_by = killers[report->status];
    facts->exit_code = report->exit_code;
    facts->signal = report->signal;
    facts->duration_us = report->duration_us;
    finish(trail);
}

/* Without a connection to init, the session has either crashed or been torn down by us. */
void trail_fail(struct trail *trail, const struct error *err)
{
    struct facts *facts = &trail->facts;
    bool lost = err->code == ERROR_SESSION_CRASHED || !trail->began_us;
    bool torn_down = !trail->session->guest.link && err->code != ERROR_SESSION_CRASHED;
    facts->status = torn_down ? "cancelled" : lost ? "lost" : "failed";
    facts->killed_by = torn_down ? "hutch" : NULL;
    facts->error = error_code_name(err->code);
    facts->duration_us = trail->began_us ? clock_monotonic_us() - trail->began_us : 0;
    finish(trail);
}
