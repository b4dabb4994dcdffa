/* An endpoint on the host's loopback. rclone never uses a proxy for such an address, and would dial
 * the helper's own, so a process listens there and passes each connection through the proxy. */
#include "mirror.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/gate.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_HEAD_BYTES = 4096, PIECE_BYTES = 64 * 1024 };

static int tunnel(const char *authority)
{
    const struct sockaddr_in proxy = {AF_INET, htons(GATE_PROXY_PORT), {htonl(INADDR_LOOPBACK)}};
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&proxy, sizeof(proxy)) < 0 ||
        dprintf(fd, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", authority, authority) < 0)
        return -errno;
    char head[MAX_HEAD_BYTES] = "";
    for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
        if (size == sizeof(head) - 1 || read(fd, head + size, 1) != 1)
            return -EPIPE;
    return strncmp(head + strcspn(head, " "), " 200", 4) == 0 ? take_fd(&fd) : -ECONNREFUSED;
}

/* HTTP takes turns, so one side is never kept waiting by a write to the other. */
static void pass(int client_fd, int server_fd)
{
    static char piece[PIECE_BYTES];
    struct pollfd ends[] = {{client_fd, POLLIN}, {server_fd, POLLIN}};
    while (poll(ends, 2, -1) > 0) {
        size_t from = ends[1].revents ? 1 : 0;
        ssize_t size = read(ends[from].fd, piece, sizeof(piece));
        if (size <= 0 || fd_write_all(ends[1 - from].fd, piece, (size_t)size) < 0)
            return;
    }
}

__attribute__((noreturn)) static void serve(int listen_fd, const char *authority)
{
    fd_close_others(&listen_fd, 1);
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGCHLD, SIG_IGN);
    (void)signal(SIGTERM, SIG_DFL);
    for (;;) {
        auto_close int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            _exit(EXIT_FAILURE);
        if (fork() != 0)
            continue;
        int server_fd = tunnel(authority);
        if (server_fd >= 0)
            pass(fd, server_fd);
        else
            (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                             sizeof(struct linger));
        _exit(EXIT_SUCCESS);
    }
}

int mirror_relay(const char *authority, struct error *err)
{
    /* Any address, of either family: the helper has only loopback. */
    uint16_t port = htons((uint16_t)strtoul(strrchr(authority, ':') + 1, NULL, 10));
    const struct sockaddr_in four = {AF_INET, port};
    const struct sockaddr_in6 six = {AF_INET6, port};
    bool is_six = authority[0] == '[';
    auto_close int fd = socket(is_six ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        bind(fd, is_six ? (const struct sockaddr *)&six : (const struct sockaddr *)&four,
             is_six ? sizeof(six) : sizeof(four)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_set(err, -errno, "listen in the place of %s", authority);
    pid_t pid = fork();
    if (pid == 0)
        serve(fd, authority);
    return pid < 0 ? error_set(err, -errno, "start the relay to %s", authority) : 0;
}
