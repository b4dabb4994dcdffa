#include "turns.h"

#include "contexts.h"
#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "records.h"
#include "signs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

/* bash loses a signal that comes at a bad moment of a command substitution, so it gets more. */
enum { SHELL_REMINDERS = 3, SHELL_REMINDER_MS = CELL_INTERRUPT_MS / (SHELL_REMINDERS + 1) };

int turn_queue(struct init *init, const struct spawn_request *spawn,
               const struct cell_request *cell, bool had_state, struct wire_fds *fds,
               struct process **process, struct error *err)
{
    if (fds->count != 2)
        return error_set(err, -EBADMSG, "read a cell");
    struct context *context = NULL;
    int rc = context_open(init, cell, had_state, &context, err);
    struct process *made = rc < 0 ? NULL : records_add(init, spawn->id, err);
    if (!made)
        return -EBUSY;
    made->phase = PHASE_QUEUED;
    made->started_us = clock_monotonic_us();
    made->report.started_at_ms = (uint64_t)clock_wall_ms();
    made->input.file_fd = take_fd(&fds->fd[1]);
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++) {
        struct log_ring *log = &made->output[channel].log;
        log->head_bytes =
            channel == CHANNEL_RESULTS ? CELL_MAX_RESULTS_BYTES / 2 : spawn->head_bytes;
        log->tail_bytes =
            channel == CHANNEL_RESULTS ? CELL_MAX_RESULTS_BYTES / 2 : spawn->tail_bytes;
    }
    made->turn = memory_alloc(sizeof(*made->turn));
    *made->turn = (struct turn){.process = made,
                                .context = context,
                                .program_fd = take_fd(&fds->fd[0]),
                                .timeout_ms = spawn->timeout_ms,
                                .cpu_limit_ms = spawn->cpu_limit_ms};
    list_append(&context->queue, &made->turn->link);
    *process = made;
    return 0;
}

static struct process *driver_of(const struct process *process)
{
    const struct context *context = process->turn->context;
    return context && context->turn == process ? context->driver : NULL;
}

uint64_t turn_cpu_us(const struct process *process)
{
    const struct process *driver = driver_of(process);
    if (!driver || process->phase >= PHASE_EXITED)
        return process->report.cpu_us;
    return cell_cpu_us(driver->cell) - process->turn->cpu_before_us;
}

static void start_clocks(struct process *process)
{
    struct turn *turn = process->turn;
    process->started_us = clock_monotonic_us();
    turn->cpu_before_us = cell_cpu_us(turn->context->driver->cell);
    process_limit(process, turn->timeout_ms, turn->cpu_limit_ms);
}

static void leave_queue(struct process *process)
{
    list_remove(&process->turn->link);
    fd_close(&process->turn->program_fd);
}

static bool is_shell(const struct context *context)
{
    return strcmp(context->language, "bash") == 0;
}

void turn_begin(struct init *init, struct process *process)
{
    struct context *context = process->turn->context;
    int fd = fcntl(context->control.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        struct error err;
        (void)error_set(&err, -errno, "hand the code to the driver");
        turn_fail(init, process, &err);
        return;
    }
    leave_queue(process);
    context->turn = process;
    process->phase = PHASE_STARTING;
    process->report.pid = context->driver->report.pid;
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        output_move(&context->driver->output[channel], &process->output[channel], process);
    if (is_shell(context)) {
        process->turn->began = jobs_now();
        process->turn->reminders_left = SHELL_REMINDERS;
    }
    signs_begin(process);
    start_clocks(process);
    /* An interpreter's own start does not count against the cell's limits. */
    if (!context->execution_count)
        process_limit(process, CELL_START_MS, 0);
    input_feed_file(init, &process->input, fd);
}

static void end(struct init *init, struct process *process)
{
    process->report.duration_us = clock_monotonic_us() - process->started_us;
    process->report.cpu_us = turn_cpu_us(process);
    process->phase = PHASE_EXITED;
    process->timeout_at_us = process->cpu_check_at_us = process->kill_at_us = NEVER;
    input_close(init, &process->input);
    signs_end(process);
    process_advance(init, process);
}

void turn_fail(struct init *init, struct process *process, const struct error *err)
{
    if (process->phase == PHASE_QUEUED) {
        leave_queue(process);
        process->turn->context = NULL;
    }
    process->failure = memory_alloc(sizeof(*err));
    *process->failure = *err;
    process_hold(process, process->flags & ~(uint32_t)SPAWN_FOLLOW);
    end(init, process);
}

static void send_interrupt(const struct process *process)
{
    struct error ignored;
    struct process *driver = driver_of(process);
    if (process->phase != PHASE_RUNNING || !driver || driver->phase >= PHASE_EXITED)
        return;
    if (is_shell(process->turn->context))
        jobs_interrupt((pid_t)driver->report.pid, process->turn->began);
    else
        (void)process_signal(driver, SIGINT, &ignored);
}

static void on_started(struct init *init, struct process *process)
{
    struct context *context = process->turn->context;
    if (!context->execution_count && process->verdict == PROCESS_RUNNING)
        start_clocks(process);
    process->phase = PHASE_RUNNING;
    process->report.cell.execution_count = ++context->execution_count;
    context->has_run = true;
    if (process->turn->interrupted)
        send_interrupt(process);
    process_advance(init, process);
}

static void on_done(struct init *init, struct process *process, const char *code)
{
    process->report.exit_code = (uint32_t)strtoul(code, NULL, 10) & 255;
    if (process->turn->interrupted && process->report.exit_code &&
        process->verdict == PROCESS_RUNNING)
        process->verdict = PROCESS_CANCELLED;
    end(init, process);
}

static void on_refused(struct init *init, struct process *process, char *hint)
{
    const char *message = strsep(&hint, "\t");
    struct error err;
    (void)error_hint(&err, error_refuse(&err, ERROR_INVALID_ARGUMENT, "%s", message), "%s",
                     hint ? hint : "");
    /* It holds nothing yet but the variables of a call that failed. */
    if (!process->turn->context->execution_count)
        process_kill(driver_of(process), PROCESS_CANCELLED, 0);
    turn_fail(init, process, &err);
}

void turn_hear(struct init *init, struct process *process, char *line)
{
    const char *word = strsep(&line, " ");
    if (process->phase == PHASE_STARTING && strcmp(word, "started") == 0)
        on_started(init, process);
    else if (process->phase == PHASE_STARTING && line && strcmp(word, "refused") == 0)
        on_refused(init, process, line);
    else if (process->phase == PHASE_RUNNING && line && strcmp(word, "done") == 0)
        on_done(init, process, line);
}

void turn_lose_driver(struct init *init, struct process *process, struct process *driver)
{
    if (process->phase >= PHASE_EXITED)
        return;
    if (driver->failure) {
        turn_fail(init, process, driver->failure);
        return;
    }
    struct process_report *report = &process->report;
    report->exit_code = driver->report.exit_code;
    report->signal = driver->report.signal;
    report->cpu_us = driver->report.cpu_us - process->turn->cpu_before_us;
    report->cell.driver_ended = true;
    end(init, process);
}

void turn_interrupt(struct process *process)
{
    process->turn->interrupted = true;
    send_interrupt(process);
}

void turn_stop(struct process *process)
{
    if (process->phase == PHASE_QUEUED) {
        leave_queue(process);
        process->turn->context = NULL;
        fd_close(&process->input.file_fd);
        process->phase = PHASE_EXITED;
        process->report.exit_code = 128 + SIGINT;
        /* Whoever calls may be walking the records, so the check of deadlines finishes it. */
        process->abandon_at_us = 0;
    } else if (process->kill_at_us == NEVER) {
        /* A slow reader must not keep the cell from ending, and so cost the context its state. */
        process_hold(process, process->flags & ~(uint32_t)SPAWN_FOLLOW);
        process->kill_at_us =
            deadline_after(process->turn->reminders_left ? SHELL_REMINDER_MS : CELL_INTERRUPT_MS);
        turn_interrupt(process);
    }
}

void turn_give_up(struct process *process)
{
    const struct process *driver = driver_of(process);
    if (driver && process->turn->reminders_left) {
        process->turn->reminders_left--;
        process->kill_at_us = deadline_after(SHELL_REMINDER_MS);
        if (process->phase == PHASE_RUNNING && driver->phase < PHASE_EXITED)
            (void)kill((pid_t)driver->report.pid, SIGINT);
        return;
    }
    process->kill_at_us = NEVER;
    if (driver_of(process))
        process_kill(driver_of(process), process->verdict, 0);
}

/* A caller who cancelled may be gone, so the next one is told as well. */
void turn_conclude(struct process *process)
{
    struct context *context = process->turn->context;
    if (!context || process->failure)
        return;
    process->report.cell.state_lost = context->loss_untold || process->report.cell.driver_ended;
    if (process->verdict != PROCESS_CANCELLED)
        context->loss_untold = false;
}

void turn_release(struct process *process)
{
    struct process *driver = driver_of(process);
    for (int channel = 0; driver && channel < CELL_CHANNEL_COUNT; channel++)
        output_move(&process->output[channel], &driver->output[channel], driver);
    if (process->turn->context)
        process->turn->context->turn = NULL;
    process->turn->context = NULL;
}
