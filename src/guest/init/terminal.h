/* Pseudo-terminals. /dev/pts is a mount point that belongs to the host's root, so the session can
 * put nothing else at the one path that is opened here. */
#pragma once

#include "process.h"

/* Gives the process a terminal for its input and output, and returns the child's side. */
int terminal_open(struct process *process, struct terminal_size size);

/* In the child, which leads a new process session: makes its standard input its terminal. */
int terminal_take(uid_t owner, struct error *err);

int terminal_resize(struct process *process, struct terminal_size size, struct error *err);

/* SIGHUP, if it runs and has a terminal. */
void terminal_hang_up(const struct process *process);
