/* What the loop gives up before it reads a byte from the network: the host's files, root, every
 * capability, and all but the system calls that it uses. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/wire/layout.h"

#include <stdbool.h>
#include <sys/types.h>

struct identity {
    uid_t uid;
    gid_t gid;
};

/* The account `hutch` if there is one, and otherwise a fixed id that nothing else uses. */
struct identity confine_identity(void);

/* Call in the state directory, before there is any thread. Afterwards the working directory is a
 * view of it with only the loop's part writable, and `cgroups` names read-only views. It can
 * still look names up and connect to them. With `network` it has libcurl too. */
int confine_loop(struct identity identity, bool network, struct cgroup_layout *cgroups,
                 struct error *err);
