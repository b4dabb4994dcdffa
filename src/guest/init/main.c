#include "confine.h"
#include "contexts.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/process.h"
#include "services.h"
#include "waiters.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_children(struct init *init, struct watch *watch)
{
    struct signalfd_siginfo signal;
    if (read(watch->fd, &signal, sizeof(signal)) > 0)
        process_reap_all(init);
}

/* With no handler, PID 1 gets no signal at all from its own namespace. */
static int watch_children(struct init *init)
{
    sigset_t children;
    process_reset_signals();
    (void)sigemptyset(&children);
    (void)sigaddset(&children, SIGCHLD);
    (void)sigprocmask(SIG_BLOCK, &children, NULL);
    init->children.fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    init->children.on_ready = on_children;
    return init->children.fd < 0 ? -errno : watch_set(&init->children, EPOLLIN);
}

static int setup(struct init *init)
{
    list_init(&init->processes);
    list_init(&init->active);
    list_init(&init->contexts);
    list_init(&init->waiters);
    list_init(&init->cells.idle);
    init->kill_all_at_us = NEVER;
    (void)close(INIT_FD_PROGRAM);
    (void)prctl(PR_SET_NAME, "hutch-init");
    (void)umask(022);
    /* Fixed, so that the memory of a large log goes back to the kernel when it is dropped. */
    (void)mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    int rc = confine_setup();
    if (rc == 0)
        rc = watch_setup();
    if (rc == 0)
        rc = watch_children(init);
    return rc < 0 ? rc : connection_setup(init);
}

static uint64_t check_deadlines(struct init *init)
{
    uint64_t now_us = clock_monotonic_us();
    if (init->kill_all_at_us <= now_us) {
        init->kill_all_at_us = NEVER;
        (void)kill(-1, SIGKILL);
    }
    contexts_advance(init);
    /* First, since what it starts has deadlines too. */
    uint64_t next_us = init->services ? services_advance(init) : NEVER;
    next_us = number_min(next_us, process_check_deadlines(init, now_us));
    next_us = number_min(next_us, waiters_check_deadlines(init, now_us));
    return number_min(next_us, init->kill_all_at_us);
}

int main(void)
{
    static struct init init;
    if (getpid() != 1)
        return EXIT_FAILURE;
    int rc = setup(&init);
    if (rc < 0) {
        struct error err;
        (void)error_set(&err, rc, "set up hutch-init");
        (void)wire_send_error(INIT_FD_CONNECTION, 0, &err);
        return EXIT_FAILURE;
    }
    for (;;)
        watch_wait(&init, check_deadlines(&init));
}
