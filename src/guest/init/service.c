#include "service.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "records.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    CHECK_TIMEOUT_MS = 5000,
    /* A check follows the last by this part of the time that the service has taken so far. */
    CHECK_GAP_DIVISOR = 8,
    LEAST_CHECK_GAP_US = 5000,
    MOST_CHECK_GAP_US = 250000,
    /* A run that was ready for this long ends a row of restarts. */
    STEADY_US = 10 * 1000 * 1000,
    MOST_DOUBLINGS = 16,
};

static bool has_finished(const struct process *process)
{
    return process->phase == PHASE_FINISHED;
}

static bool has_succeeded(const struct process *process)
{
    return process->report.status == PROCESS_EXITED && !process->report.exit_code;
}

static void set_state(struct service *service, enum service_state state, uint64_t now_us)
{
    service->state = state;
    service->state_since_us = service->due_us = now_us;
    service->has_been_ready = service->has_been_ready || state == SERVICE_READY;
}

__attribute__((format(printf, 2, 3))) static void note_failure(struct service *service,
                                                               const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(service->failure, sizeof(service->failure), format, args);
    va_end(args);
}

static void note_ending(struct service *service)
{
    const struct process_report *report = &service->run->report;
    const char *when = service->state == SERVICE_STARTING ? " before it was ready" : "";
    if (report->status == PROCESS_OUT_OF_MEMORY)
        note_failure(service, "ran out of memory%s", when);
    else if (report->signal)
        note_failure(service, "was killed by signal %u%s", report->signal, when);
    else
        note_failure(service, "exited with code %u%s", report->exit_code, when);
}

/* Its run is over, or is being killed. */
static void apply_policy(struct service *service, bool failed, uint64_t now_us)
{
    const struct service_definition *definition = &service->definition;
    if (service->check)
        process_kill(service->check, PROCESS_CANCELLED, 0);
    if (service->state == SERVICE_READY && now_us - service->state_since_us >= STEADY_US)
        service->restarts_in_a_row = 0;
    if (!failed || definition->restart == RESTART_NEVER ||
        service->restarts_in_a_row >= definition->max_restarts) {
        set_state(service, failed ? SERVICE_FAILED : SERVICE_EXITED, now_us);
        return;
    }
    uint64_t delay_ms = (uint64_t)definition->delay_ms
                        << number_min(service->restarts_in_a_row, MOST_DOUBLINGS);
    set_state(service, SERVICE_RESTARTING, now_us);
    service->due_us += number_min(delay_ms, SERVICE_MAX_DELAY_MS) * 1000;
}

/* Each run takes over the id and the log of the last, so a reader's offsets stay good. */
void service_begin(struct init *init, struct service *service, uint64_t now_us)
{
    struct process *run = NULL;
    struct error err;
    set_state(service, SERVICE_STARTING, now_us);
    service->readiness = readiness_begin(&service->definition);
    service->check_said[0] = 0;
    if (process_spawn_service(init, &service->definition, NULL, &run, &err) < 0) {
        note_failure(service, "could not start: %s", err.message);
        apply_policy(service, true, now_us);
        return;
    }
    process_hold(run, SPAWN_ANSWER_AT_START);
    if (service->run) {
        struct log_ring *log = &service->run->output[CHANNEL_STDOUT].log;
        run->output[CHANNEL_STDOUT].log = *log;
        *log = (struct log_ring){0};
        records_drop(init, service->run);
    }
    service->run = run;
}

static void note_check_output(struct service *service)
{
    const struct process *check = service->check;
    auto_buffer struct buffer said = {0};
    log_ring_copy_end(&check->output[CHANNEL_STDOUT].log, sizeof(service->check_said) - 1, &said);
    while (said.size && isspace((unsigned char)said.data[said.size - 1]))
        buffer_truncate(&said, said.size - 1);
    (void)snprintf(service->check_said, sizeof(service->check_said), "%s",
                   check->failure ? check->failure->message : buffer_text(&said));
}

static void conclude_check(struct init *init, struct service *service, uint64_t now_us)
{
    bool passed = has_succeeded(service->check);
    note_check_output(service);
    records_drop(init, take_ptr(&service->check));
    if (service->state != SERVICE_STARTING)
        return;
    if (passed) {
        set_state(service, SERVICE_READY, now_us);
    } else if (service->check_is_last) {
        note_ending(service);
        apply_policy(service, true, now_us);
    } else {
        uint64_t gap_us = (now_us - service->state_since_us) / CHECK_GAP_DIVISOR;
        service->due_us =
            now_us + number_min(number_max(gap_us, LEAST_CHECK_GAP_US), MOST_CHECK_GAP_US);
    }
}

static void begin_check(struct init *init, struct service *service, uint64_t now_us)
{
    struct error err;
    service->check_is_last = has_finished(service->run);
    service->due_us = now_us + MOST_CHECK_GAP_US;
    if (process_spawn_service(init, &service->definition, &service->readiness, &service->check,
                              &err) < 0)
        (void)snprintf(service->check_said, sizeof(service->check_said), "%s", err.message);
    else
        process_limit(service->check, CHECK_TIMEOUT_MS, 0);
}

static void time_out(struct service *service, uint64_t now_us)
{
    const struct service_definition *definition = &service->definition;
    auto_buffer struct buffer lack = {0};
    if (definition->check == CHECK_PORT)
        buffer_printf(&lack, ": nothing listened on port %u", definition->port);
    else if (definition->check == CHECK_PATH)
        buffer_printf(&lack, ": it did not make or change %s", definition->path);
    else if (definition->check == CHECK_COMMAND)
        buffer_printf(&lack, ": its check did not pass");
    if (service->check_said[0])
        buffer_printf(&lack, " (%s)", service->check_said);
    note_failure(service, "was not ready within %u ms%s", definition->timeout_ms,
                 buffer_text(&lack));
    process_kill(service->run, PROCESS_TIMEOUT, 0);
    apply_policy(service, true, now_us);
}

/* For one that is meant to run always, any end is a failure. */
static bool run_has_failed(const struct service *service)
{
    return has_finished(service->run) &&
           (!has_succeeded(service->run) || service->definition.restart == RESTART_ALWAYS);
}

static uint64_t timeout_at_us(const struct service *service)
{
    return service->state_since_us + (uint64_t)service->definition.timeout_ms * 1000;
}

static void step_to_ready(struct init *init, struct service *service, uint64_t now_us)
{
    struct process *run = service->run;
    bool has_check = service->definition.check != CHECK_NONE;
    if (has_finished(run) && run->failure) {
        auto_free struct error *failure = take_ptr(&run->failure);
        note_failure(service, "could not start: %s", failure->message);
        apply_policy(service, true, now_us);
    } else if (!has_check && run->phase >= PHASE_RUNNING && !run->failure) {
        set_state(service, SERVICE_READY, now_us);
    } else if (run_has_failed(service)) {
        note_ending(service);
        apply_policy(service, true, now_us);
    } else if (timeout_at_us(service) <= now_us) {
        time_out(service, now_us);
    } else if (has_check && !service->check && service->due_us <= now_us) {
        begin_check(init, service, now_us);
    }
}

static bool is_quiet(const struct service *service)
{
    return !service->check && (!service->run || has_finished(service->run));
}

static uint64_t next_deadline_us(const struct service *service)
{
    if (service->state == SERVICE_RESTARTING && is_quiet(service))
        return service->due_us;
    if (service->state != SERVICE_STARTING)
        return NEVER;
    bool check_is_due = service->definition.check != CHECK_NONE && !service->check;
    return number_min(timeout_at_us(service), check_is_due ? service->due_us : NEVER);
}

uint64_t service_advance(struct init *init, struct service *service, uint64_t now_us)
{
    if (service->check && has_finished(service->check))
        conclude_check(init, service, now_us);
    if (service->state == SERVICE_STARTING)
        step_to_ready(init, service, now_us);
    if (service->state == SERVICE_READY && has_finished(service->run)) {
        if (run_has_failed(service))
            note_ending(service);
        apply_policy(service, run_has_failed(service), now_us);
    }
    if (service->state == SERVICE_RESTARTING && is_quiet(service) && service->due_us <= now_us) {
        service->restarts++;
        service->restarts_in_a_row++;
        service_begin(init, service, now_us);
    }
    return next_deadline_us(service);
}

struct service_report service_report(const struct service *service)
{
    const struct process *run = service->run;
    return (struct service_report){
        .name = service->definition.name,
        .process_id = run ? run->id : "",
        .state = service->state,
        .pid = run && run->phase < PHASE_EXITED ? run->report.pid : 0,
        .restarts = service->restarts,
        .failure = service->failure,
    };
}
