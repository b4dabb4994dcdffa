/* Making processes, and the state that they inherit. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Like fork(), with CLONE_ flags, and born in the cgroup whose directory is `cgroup_fd`. Being
 * moved there afterwards would wait for an RCU grace period. For single-threaded callers only. */
pid_t process_clone(uint64_t flags, int cgroup_fd);

/* Every signal back to its default and unblocked, the C library's own two included. */
void process_reset_signals(void);

/* Keeps only these capabilities, a bit for each, in the bounding set. Needs CAP_SETPCAP. */
int process_bound_capabilities(uint64_t keep);
