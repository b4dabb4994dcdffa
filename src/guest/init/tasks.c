#include "tasks.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <poll.h>
#include <string.h>

struct task *task_new(const struct task_label *label)
{
    struct task *task = memory_alloc(sizeof(*task));
    task->tag = memory_strdup(label->tag);
    task->note = memory_strdup(label->note);
    return task;
}

void task_free(struct task *task)
{
    if (!task)
        return;
    free(task->tag);
    free(task->note);
    free(task);
}

bool task_pipes_are_closed(struct init *init, struct process *process)
{
    bool closed = true;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct output *output = &process->output[channel];
        struct pollfd state = {.fd = output->pipe.fd};
        if (!output->ending && poll(&state, 1, 0) == 1)
            output_end(init, output);
        closed = closed && output->ending;
    }
    return closed;
}

bool task_linger(struct init *init, struct process *process, int status, const struct rusage *usage)
{
    struct task *task = process->task;
    if (!task || task->impatient || process->verdict != PROCESS_RUNNING ||
        process->report.terminal.rows)
        return false;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        fd_close(&process->output[channel].child_fd);
    task->lingers = !task_pipes_are_closed(init, process);
    task->status = status;
    task->usage = *usage;
    return task->lingers;
}

void task_hurry(struct process *process)
{
    if (!process->task)
        return;
    process->task->impatient = true;
    /* Whoever calls may be walking the records, so the check of deadlines finishes it. */
    if (process->task->lingers)
        process->abandon_at_us = 0;
}

void task_finish(struct process *process)
{
    if (!process->task)
        return;
    free(take_ptr(&process->task->note));
    process->flags &= ~(uint32_t)SPAWN_LISTED;
}

/* The records are in the order of their starts. */
static bool is_better(const struct task_search *search, const struct process *process,
                      const struct process *best)
{
    bool finished = process->phase == PHASE_FINISHED;
    if (search->key == TASK_AFTER_PID)
        return !finished && process->report.pid > search->pid &&
               (!best || process->report.pid < best->report.pid);
    bool matches = search->key == TASK_BY_PID
                       ? process->report.pid == search->pid
                       : *search->tag && strcmp(process->task->tag, search->tag) == 0;
    return matches && (!best || !finished || best->phase == PHASE_FINISHED);
}

void tasks_put_found(const struct init *init, const struct task_search *search,
                     struct buffer *message)
{
    const struct process *best = NULL;
    list_each (link, &init->processes) {
        const struct process *process = container_of(link, struct process, link);
        /* Whoever started it must hear of it first, so as to follow it from its first byte. */
        if (process->task && process->phase > PHASE_STARTING && is_better(search, process, best))
            best = process;
    }
    wire_put_string(message, best ? best->id : "");
    if (!best)
        return;
    struct process_report report = process_report(best);
    report.output[CHANNEL_STDOUT].size = report.output[CHANNEL_STDERR].size = 0;
    init_put_report(message, &report);
    init_put_task(message, &(struct task_label){best->task->tag, best->task->note});
}
