/* Starting a session, from its disk to the exec of its init. */
#pragma once

#include "hutch/wire/launch.h"
#include "hutch/wire/layout.h"

#include <linux/filter.h>
#include <sys/types.h>

/* What every start needs, prepared once. */
struct start_kit {
    const struct cgroup_layout *cgroups;
    struct sock_fprog filter;
    int init_program_fd;
    gid_t loop_gid;
};

/* For a job, which must exit afterwards: it ends up inside the session's namespaces. On success,
 * what remains to be said on `reply_fd` is said by the process that becomes init. */
int start_session(const struct start_kit *kit, const char *id, const struct limits *limits,
                  const struct view *view, int reply_fd, struct error *err);
