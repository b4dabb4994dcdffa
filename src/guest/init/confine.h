/* What a new child gives up, beyond what init already has. */
#pragma once

#include "../account.h"

#include <stdbool.h>

/* For init, once: notes which controllers are on cgroup v1, and forbids gaining privileges. */
int confine_setup(void);

/* Joins the session's v1 cgroups, and takes a cgroup namespace and a process group of its own, or
 * for a terminal a process session. */
int confine_enter_limits(bool has_terminal, struct error *err);

/* Takes the account's ids, the capabilities that go with them, and the commands' filter. */
int confine_become(const struct account *account, struct error *err);
