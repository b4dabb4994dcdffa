/* Tasks: processes that the loop finds again by pid or tag, and that last until what they have left
 * in the background has closed their output too. */
#pragma once

#include "process.h"

#include <sys/resource.h>

struct task {
    char *tag;
    char *note;
    bool impatient; /* It has been told to end, so its pipes are not waited for. */
    /* It has been reaped, with these, but is still in PHASE_RUNNING for the sake of its pipes. */
    bool lingers;
    int status;
    struct rusage usage;
};

struct task *task_new(const struct task_label *label);
/* Accepts NULL. */
void task_free(struct task *task);

static inline bool task_lingers(const struct process *process)
{
    return process->task && process->task->lingers;
}

/* For any process that has just been reaped. Returns whether it now lingers. */
bool task_linger(struct init *init, struct process *process, int status,
                 const struct rusage *usage);

/* For one that lingers: ends each output that has no writer left, and says whether all have. */
bool task_pipes_are_closed(struct init *init, struct process *process);

/* These two do nothing to a process that is no task. After the first, no pipe is waited for. */
void task_hurry(struct process *process);
void task_finish(struct process *process);

/* Appends the answer to INIT_FIND_TASK. */
void tasks_put_found(const struct init *init, const struct task_search *search,
                     struct buffer *message);
