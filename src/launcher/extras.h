/* What a session is shown besides its image: skills, the host's directories, or a draft. This runs
 * where root.h says, under the same rules.
 *
 * The loop chooses them, and gains nothing by it. A skill is a directory of its own, a host path
 * must be on the list that root wrote, and each is mounted read-only and without the host's ids. */
#pragma once

#include "root.h"

int extras_attach(const struct root_plan *plan, int root_fd, struct error *err);
