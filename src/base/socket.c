#include "hutch/base/socket.h"

#include "hutch/base/fd.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

enum { ACCEPT_WAIT_US = 20000 };

int socket_option(int fd, int name)
{
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)}) < 0 ? -1 : value;
}

static void stop_lingering(int fd)
{
    if (fd >= 0)
        (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
}

void socket_close_at_once(int *fd)
{
    stop_lingering(*fd);
    fd_close(fd);
}

static void on_alarm(int number)
{
    (void)number;
}

/* accept4() has no flag like MSG_DONTWAIT, so only a signal can end its wait. The timer repeats,
 * since its first signal may come before the call. */
int socket_accept_shared(int listener_fd)
{
    const struct itimerval soon = {{0, ACCEPT_WAIT_US}, {0, ACCEPT_WAIT_US}};
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) < 0 ||
        setitimer(ITIMER_REAL, &soon, NULL) < 0)
        return -errno;
    int fd = accept4(listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        fd = -errno;
    (void)setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    /* It has inherited the listener's options. */
    stop_lingering(fd);
    return fd;
}
