#include "hutch/base/process.h"

#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t process_clone(uint64_t flags, int cgroup_fd)
{
    struct clone_args args = {
        .flags = flags | CLONE_INTO_CGROUP,
        /* A sibling inherits our exit signal, and the kernel refuses another. */
        .exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD,
        .cgroup = (uint64_t)cgroup_fd,
    };
    long pid = syscall(SYS_clone3, &args, sizeof(args));
    return pid < 0 ? -errno : (pid_t)pid;
}

void process_reset_signals(void)
{
    /* All zeroes is SIG_DFL in the kernel's struct sigaction, and an empty set. */
    static const uint64_t zeroes[4];
    for (int number = 1; number < NSIG; number++)
        (void)syscall(SYS_rt_sigaction, number, zeroes, NULL, sizeof(uint64_t));
    (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeroes, NULL, sizeof(uint64_t));
}

int process_bound_capabilities(uint64_t keep)
{
    for (unsigned long capability = 0; capability < 64; capability++)
        if (!(keep >> capability & 1) && prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return errno == EINVAL ? 0 : -errno;
    return 0;
}
