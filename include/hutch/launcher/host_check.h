/* Whether this host can run sessions, found by trying each thing in a throwaway process. */
#pragma once

#include "hutch/base/error.h"

/* Reports each feature, with `err` NULL if it is there. Returns how many are missing. The state
 * directory need not exist, and nothing is changed. `cgroup` is a delegated cgroup or NULL. */
unsigned host_check(const char *state_dir, const char *cgroup,
                    void (*report)(const char *feature, const struct error *err));
