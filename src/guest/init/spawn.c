/* Starting a process. */
#include "child.h"
#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"
#include "pipes.h"
#include "records.h"
#include "signs.h"
#include "terminal.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* The child's descriptors, which init closes once it has forked. */
struct handover {
    struct child_plan plan;
    struct wire_fds owned;
};

static int own(struct handover *handover, int fd)
{
    if (fd >= 0)
        wire_fds_add(&handover->owned, fd);
    return fd;
}

static int open_streams(struct process *process, const struct spawn_request *request,
                        struct wire_fds *fds, struct handover *handover)
{
    static const uint32_t bringers[] = {SPAWN_PROGRAM_FILE, SPAWN_INPUT_FILE, SPAWN_WORKER,
                                        SPAWN_WORKER,       SPAWN_STDIN,      SPAWN_STDOUT};
    struct child_plan *plan = &handover->plan;
    int input_fd = -1;
    int *const places[] = {&plan->program_fd,       &input_fd,       &plan->worker_program_fd,
                           &plan->worker_socket_fd, &plan->stdio[0], &plan->stdio[1]};
    size_t used = 0;
    for (size_t i = 0; i < COUNT_OF(bringers); i++) {
        if (!(request->flags & bringers[i]))
            continue;
        if (used == fds->count)
            return -EBADMSG;
        *places[i] = fds->fd[used++];
    }
    if (input_fd >= 0)
        process->input.file_fd = take_fd(&fds->fd[plan->program_fd >= 0]);
    process->input.stays_open = request->flags & SPAWN_OPEN_INPUT;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        process->output[channel].log.head_bytes = request->head_bytes;
        process->output[channel].log.tail_bytes = request->tail_bytes;
    }
    if (request->terminal.rows) {
        plan->has_terminal = true;
        plan->stdio[0] = plan->stdio[1] = plan->stdio[2] =
            terminal_open(process, request->terminal);
        return plan->stdio[0] < 0 ? plan->stdio[0] : 0;
    }
    if (input_fd >= 0 || process->input.stays_open)
        plan->stdio[0] = own(handover, input_open_pipe(&process->input));
    for (int channel = 0; channel < CHANNEL_COUNT && !(request->flags & SPAWN_WORKER); channel++)
        plan->stdio[1 + channel] = output_open(&process->output[channel], process);
    for (size_t i = 0; i < COUNT_OF(plan->stdio); i++)
        if (plan->stdio[i] < 0)
            return plan->stdio[i];
    return 0;
}

static int open_failure_pipe(struct process *process, struct handover *handover)
{
    int ends[2];
    int rc = pipes_take(ends);
    if (rc < 0)
        return rc;
    process->failure_pipe.fd = ends[0];
    handover->plan.failure_fd = own(handover, ends[1]);
    return 0;
}

static int fork_child(struct init *init, struct process *process,
                      const struct spawn_request *request, struct wire_fds *fds)
{
    struct handover handover = {.plan = {
                                    .stdio = {STDIN_FILENO, STDOUT_FILENO, STDOUT_FILENO},
                                    .worker_socket_fd = -1,
                                    .worker_program_fd = -1,
                                    .program_fd = -1,
                                    .program = request->program,
                                    .program_size = request->program_size,
                                }};
    if (request->flags & SPAWN_WORKER)
        handover.plan.stdio[2] = STDERR_FILENO;
    int rc = open_streams(process, request, fds, &handover);
    if (rc == 0)
        rc = open_failure_pipe(process, &handover);
    if (rc == 0)
        rc = cells_take(&init->cells, &process->cell);
    /* Not vfork: the session could stop the child before its exec, and init with it. */
    pid_t pid = rc < 0 ? rc : process_clone(0, process->cell->dir_fd);
    if (pid == 0)
        child_run(&handover.plan);
    wire_fds_close(&handover.owned);
    return pid;
}

static int refuse_spawn(int rc, struct error *err)
{
    if (rc == -EAGAIN)
        return error_hint(
            err, error_refuse(err, ERROR_QUOTA_EXCEEDED, "the session is at its process limit"),
            "End some of its processes, or raise limits.pids.");
    if (rc == -ENOSPC)
        return error_hint(err, error_refuse(err, ERROR_QUOTA_EXCEEDED, "no terminal is left"),
                          "End some of the session's terminals.");
    if (rc == -EMFILE)
        return error_hint(err,
                          error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                       "background processes hold too many commands' output open"),
                          "End some of the session's processes.");
    return error_set(err, rc, "start a process");
}

int process_spawn(struct init *init, const struct spawn_request *request, struct wire_fds *fds,
                  struct process **process, struct error *err)
{
    struct process *made = records_add(init, request->id);
    if (!made)
        return error_hint(err,
                          error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                       "the session already runs %d commands and file calls",
                                       INIT_MAX_PROCESSES),
                          "Wait for some to end.");
    signs_begin(made);
    made->started_us = clock_monotonic_us();
    made->report.started_at_ms = (uint64_t)clock_wall_ms();
    pid_t pid = fork_child(init, made, request, fds);
    if (pid < 0) {
        records_drop(init, made);
        return refuse_spawn(pid, err);
    }
    made->report.pid = (uint32_t)pid;
    made->flags = request->flags & (SPAWN_WORKER | SPAWN_LISTED);
    (void)snprintf(made->label, sizeof(made->label), "%s", request->label);
    if (streams_watch(made) < 0)
        process_kill(made, PROCESS_CANCELLED, 0);
    if (request->timeout_ms)
        made->timeout_at_us = deadline_after(request->timeout_ms);
    if (request->cpu_limit_ms) {
        made->cpu_limit_us = request->cpu_limit_ms * 1000;
        made->cpu_check_at_us = made->started_us;
    }
    /* The child is at work on another processor, if there is one. */
    pipes_restock();
    *process = made;
    return 0;
}
