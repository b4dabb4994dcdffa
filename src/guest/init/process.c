/* The life of a process after its fork. */
#include "process.h"

#include "contexts.h"
#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "records.h"
#include "signs.h"
#include "tasks.h"
#include "turns.h"
#include "waiters.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* How long the result waits for killed processes that are stuck in the kernel. */
    DYING_WAIT_MS = 10000,
    LEAST_CPU_CHECK_US = 2000,
    HOLDING_FLAGS = SPAWN_ATTACHED | SPAWN_HOLD | SPAWN_FOLLOW,
};

static void read_failure(struct process *process)
{
    char data[PIPE_BUF];
    if (process->failure_pipe.fd < 0)
        return;
    ssize_t size = read(process->failure_pipe.fd, data, sizeof(data));
    (void)watch_set(&process->failure_pipe, 0);
    if (size <= 0)
        return;
    struct wire_reader reader = wire_read(data, (size_t)size);
    process->failure = memory_alloc(sizeof(*process->failure));
    (void)wire_get_error(&reader, process->failure);
}

static void on_exec(struct init *init, struct watch *watch)
{
    struct process *process = container_of(watch, struct process, failure_pipe);
    read_failure(process);
    watch_close(watch);
    if (!process->failure && process->phase == PHASE_STARTING)
        process->phase = PHASE_RUNNING;
    process_advance(init, process);
}

void process_limit(struct process *process, uint64_t timeout_ms, uint64_t cpu_limit_ms)
{
    process->timeout_at_us = timeout_ms ? deadline_after(timeout_ms) : NEVER;
    process->cpu_limit_us = cpu_limit_ms * 1000;
    process->cpu_check_at_us = cpu_limit_ms ? process->started_us : NEVER;
}

static uint64_t cpu_us(const struct process *process)
{
    return process->turn ? turn_cpu_us(process) : cell_cpu_us(process->cell);
}

void process_hold(struct process *process, uint32_t flags)
{
    process->flags = (process->flags & ~(uint32_t)HOLDING_FLAGS) | (flags & HOLDING_FLAGS);
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        output_follow(&process->output[channel], flags & SPAWN_FOLLOW, 0);
    /* Otherwise init need not wake for the exec, and reads the pipe when it reaps. */
    if (flags & SPAWN_ANSWER_AT_START) {
        process->failure_pipe.on_ready = on_exec;
        (void)watch_set(&process->failure_pipe, EPOLLIN);
    }
}

static bool dies_alone(const struct process *process, enum process_status verdict)
{
    return process->task && verdict == PROCESS_TIMEOUT;
}

void process_kill(struct process *process, enum process_status verdict, uint64_t grace_ms)
{
    if (process->phase >= PHASE_EXITED)
        return;
    if (process->verdict == PROCESS_RUNNING)
        process->verdict = verdict;
    process->timeout_at_us = process->cpu_check_at_us = NEVER;
    if (process->turn) {
        turn_stop(process);
        return;
    }
    process->kill_at_us = grace_ms ? deadline_after(grace_ms) : NEVER;
    task_hurry(process);
    if (!grace_ms && !dies_alone(process, verdict))
        cell_kill(process->cell);
    else if (!task_lingers(process))
        (void)kill((pid_t)process->report.pid, grace_ms ? SIGTERM : SIGKILL);
}

static void on_cell_event(struct init *init, struct watch *watch)
{
    uint64_t populated = 0;
    (void)fd_reread_number(watch->fd, "populated", &populated);
    if (!populated)
        watch_close(watch);
    process_advance(init, container_of(watch, struct process, cell_events));
}

static void await_empty_cell(struct process *process)
{
    struct watch *watch = &process->cell_events;
    *watch = (struct watch){.fd = cell_open_events(process->cell), .on_ready = on_cell_event};
    uint64_t populated = 0;
    if (watch->fd < 0 || fd_reread_number(watch->fd, "populated", &populated) < 0 || !populated ||
        watch_set(watch, EPOLLPRI) < 0)
        watch_close(watch);
    else
        process->abandon_at_us = deadline_after(DYING_WAIT_MS);
}

void process_kill_leftovers(struct init *init, struct process *process)
{
    if (process->phase < PHASE_EXITED || !process->cell || process->cell_events.fd >= 0)
        return;
    cell_kill(process->cell);
    await_empty_cell(process);
    process->phase = PHASE_EXITED;
    list_remove(&process->active);
    list_append(&init->active, &process->active);
    process_advance(init, process);
}

int process_signal(struct process *process, int number, struct error *err)
{
    if (process->phase >= PHASE_EXITED)
        return error_refuse(err, ERROR_CONFLICT, "process %s has ended", process->id);
    if (process->phase == PHASE_QUEUED)
        return error_refuse(err, ERROR_CONFLICT, "process %s has not started", process->id);
    const struct output *output = &process->output[CHANNEL_STDOUT];
    bool is_key = number == SIGINT || number == SIGQUIT || number == SIGTSTP;
    pid_t group = is_key && output->is_terminal ? tcgetpgrp(output->pipe.fd) : 0;
    pid_t pid = (pid_t)process->report.pid;
    if (number == SIGKILL || number == SIGTERM)
        task_hurry(process);
    if (task_lingers(process)) {
        (void)kill(-pid, number);
        return 0;
    }
    /* The process may have left the group that it started with. */
    if (kill(group > 1 ? -group : -pid, number) < 0 && kill(pid, number) < 0)
        return error_set(err, -errno, "signal process %s", process->id);
    return 0;
}

static enum process_status judge(const struct process *process)
{
    const struct process_report *report = &process->report;
    if (process->verdict != PROCESS_RUNNING)
        return process->verdict;
    /* A shell whose last program was killed exits with the same code. */
    if ((report->signs & SIGN_OOM_KILL) && report->exit_code == 128 + SIGKILL)
        return PROCESS_OUT_OF_MEMORY;
    return report->signal ? PROCESS_SIGNALED : PROCESS_EXITED;
}

static void note_exit(struct init *init, struct process *process, int status,
                      const struct rusage *usage)
{
    struct process_report *report = &process->report;
    report->duration_us = clock_monotonic_us() - process->started_us;
    report->signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    report->exit_code = report->signal ? 128 + report->signal : (uint32_t)WEXITSTATUS(status);
    report->max_rss_bytes = (uint64_t)usage->ru_maxrss * KIB;
    process->phase = PHASE_EXITED;
    process->timeout_at_us = process->cpu_check_at_us = process->kill_at_us = NEVER;
    read_failure(process);
    input_close(init, &process->input);
    signs_end(process);
    /* When the whole session is ending, the others in the cell still have their grace. */
    if ((process->verdict != PROCESS_RUNNING || process->drives || process->is_for_service) &&
        !init->terminating && !dies_alone(process, process->verdict)) {
        cell_kill(process->cell);
        await_empty_cell(process);
    }
}

static void check_lingering(struct init *init, struct process *process)
{
    struct task *task = process->task;
    if (!task_lingers(process) || (!task->impatient && !task_pipes_are_closed(init, process)))
        return;
    task->lingers = false;
    process->abandon_at_us = NEVER;
    note_exit(init, process, task->status, &task->usage);
}

static bool try_to_finish(struct init *init, struct process *process)
{
    if (process->cell_events.fd >= 0)
        return false;
    process->abandon_at_us = NEVER;
    bool whole = true;
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++) {
        output_end(init, &process->output[channel]);
        whole = whole && output_is_whole(&process->output[channel]);
    }
    return whole;
}

void process_advance(struct init *init, struct process *process)
{
    check_lingering(init, process);
    if (process->phase != PHASE_EXITED || !try_to_finish(init, process)) {
        waiters_serve(init, process);
        return;
    }
    process->phase = PHASE_FINISHED;
    process->report.status = judge(process);
    process->report.cpu_us = cpu_us(process);
    if (process->drives)
        context_lose_driver(init, process->drives);
    if (process->turn)
        turn_conclude(process);
    waiters_serve(init, process);
    /* The answer has left, so tidying up delays nobody. */
    if (process->turn)
        turn_release(process);
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        output_let_go(&process->output[channel]);
    watch_close(&process->failure_pipe);
    task_finish(process);
    if (process->cell && (!(process->flags & SPAWN_LISTED) || process->is_for_service))
        cells_release(&init->cells, take_ptr(&process->cell));
    if (process->is_for_service)
        return;
    init->last_end_us = clock_monotonic_us();
    if (process->failure || process->drives || (process->flags & SPAWN_WORKER))
        records_drop(init, process);
}

void process_reap_all(struct init *init)
{
    int status = 0;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        list_each (link, &init->active) {
            struct process *process = container_of(link, struct process, active);
            if (process->phase < PHASE_EXITED && !process->turn && !task_lingers(process) &&
                process->report.pid == (uint32_t)pid) {
                if (!task_linger(init, process, status, &usage))
                    note_exit(init, process, status, &usage);
                process_advance(init, process);
                break;
            }
        }
    }
}

/* The budget cannot run out sooner than with every processor working on it. */
static void check_cpu(struct process *process, uint64_t now_us)
{
    uint64_t used_us = cpu_us(process);
    if (used_us >= process->cpu_limit_us) {
        process_kill(process, PROCESS_CPU_LIMIT, 0);
        return;
    }
    cpu_set_t set;
    int processors = sched_getaffinity(0, sizeof(set), &set) < 0 ? CPU_SETSIZE : CPU_COUNT(&set);
    uint64_t soonest_us = (process->cpu_limit_us - used_us) / (uint64_t)processors;
    process->cpu_check_at_us = now_us + number_max(soonest_us, LEAST_CPU_CHECK_US);
}

void process_pause_all(struct init *init, bool paused)
{
    uint64_t now_us = clock_monotonic_us();
    if (paused == (init->paused_at_us != 0))
        return;
    list_each (link, &init->processes) {
        struct process *process = container_of(link, struct process, link);
        if (!paused && process->timeout_at_us != NEVER)
            process->timeout_at_us += now_us - number_max(init->paused_at_us, process->started_us);
        if (!paused && process->kill_at_us != NEVER)
            process->kill_at_us =
                number_max(process->kill_at_us, deadline_after(CELL_INTERRUPT_MS));
    }
    init->paused_at_us = paused ? now_us : 0;
}

uint64_t process_check_deadlines(struct init *init, uint64_t now_us)
{
    uint64_t next_us = NEVER;
    list_each (link, &init->active) {
        struct process *process = container_of(link, struct process, active);
        if (process->phase == PHASE_FINISHED)
            list_remove(link);
        if (process->phase == PHASE_FINISHED ||
            (init->paused_at_us && process->phase < PHASE_EXITED))
            continue;
        if (process->abandon_at_us <= now_us) {
            /* Advancing may drop any record, so the walk starts again. */
            watch_close(&process->cell_events);
            process_advance(init, process);
            return now_us;
        }
        if (process->turn && process->kill_at_us <= now_us)
            turn_give_up(process);
        if (process->timeout_at_us <= now_us || process->kill_at_us <= now_us)
            process_kill(process, PROCESS_TIMEOUT, 0);
        if (process->cpu_check_at_us <= now_us)
            check_cpu(process, now_us);
        next_us = number_min(next_us, number_min(process->timeout_at_us, process->kill_at_us));
        next_us = number_min(next_us, number_min(process->cpu_check_at_us, process->abandon_at_us));
    }
    return next_us;
}

struct process_report process_report(const struct process *process)
{
    struct process_report report = process->report;
    report.label = process->label;
    if (report.status == PROCESS_RUNNING) {
        report.duration_us = clock_monotonic_us() - process->started_us;
        report.cpu_us = cpu_us(process);
    }
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++) {
        const struct log_ring *log = &process->output[channel].log;
        report.output[channel].total_bytes = log->total_bytes;
        if (process->phase == PHASE_FINISHED && log->total_bytes <= log->capacity &&
            log->total_bytes <= INIT_INLINE_OUTPUT_BYTES) {
            report.output[channel].data = log->data;
            report.output[channel].size = log->total_bytes;
        }
    }
    return report;
}
