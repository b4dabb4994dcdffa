#include "watch.h"

#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/number.h"
#include "init.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>

static int epoll_fd = -1;

int watch_setup(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return epoll_fd < 0 ? -errno : 0;
}

int watch_set(struct watch *watch, uint32_t events)
{
    if (watch->fd < 0 || events == watch->events)
        return 0;
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(epoll_fd, operation, watch->fd, &event) < 0)
        return -errno;
    watch->events = events;
    return 0;
}

/* Closing alone would leave it in the set while a new child still has a copy. */
void watch_close(struct watch *watch)
{
    (void)watch_set(watch, 0);
    fd_close(&watch->fd);
}

uint64_t deadline_after(uint64_t wait_ms)
{
    return wait_ms > NEVER / 4000 ? NEVER : clock_monotonic_us() + wait_ms * 1000;
}

void watch_wait(struct init *init, uint64_t deadline_us)
{
    int wait_ms = -1;
    if (deadline_us != NEVER) {
        uint64_t now = clock_monotonic_us();
        wait_ms =
            deadline_us <= now ? 0 : (int)number_min((deadline_us - now + 999) / 1000, INT_MAX);
    }
    struct epoll_event event;
    if (epoll_wait(epoll_fd, &event, 1, wait_ms) == 1) {
        struct watch *watch = event.data.ptr;
        watch->on_ready(init, watch);
    }
}
