#include "request.h"

#include "hutch/base/number.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t cancelled;

static void on_signal(int number)
{
    (void)number;
    cancelled = 1;
}

void request_catch_signals(void)
{
    /* Without SA_RESTART, so that a read that is waiting returns. */
    const struct sigaction cancel = {.sa_handler = on_signal};
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    (void)sigaction(SIGTERM, &cancel, NULL);
    (void)sigaction(SIGPIPE, &ignore, NULL);
    (void)sigaction(SIGXFSZ, &ignore, NULL);
}

bool request_cancelled(void)
{
    return cancelled;
}

/* With no events asked for, the socket tells only of a hang-up. */
static int await(int fd, short socket_events, const struct timespec *timeout)
{
    struct pollfd waits[] = {{fd, POLLIN}, {WORKER_SOCKET_FD, socket_events}};
    sigset_t term;
    sigset_t before;
    (void)sigemptyset(&term);
    (void)sigaddset(&term, SIGTERM);
    (void)sigprocmask(SIG_BLOCK, &term, &before);
    int count = cancelled ? 0 : ppoll(waits, 2, timeout, &before);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    if (cancelled || waits[1].revents & ~POLLIN)
        return -ECANCELED;
    struct wire_reader message;
    if (waits[1].revents)
        return request_receive(&message) < 0 ? -ECANCELED : 2;
    return count != 0;
}

int request_await(int fd, const struct timespec *timeout)
{
    return await(fd, 0, timeout);
}

int request_await_or_message(int fd, const struct timespec *timeout)
{
    return await(fd, POLLIN, timeout);
}

int request_receive(struct wire_reader *message)
{
    /* Two spaces, because the request's own fields are still in use when a commit arrives. */
    static char spaces[2][WIRE_MAX_MESSAGE_BYTES];
    static size_t count;
    return wire_receive(WORKER_SOCKET_FD, spaces[count++ ? 1 : 0], message, NULL);
}

int request_map_input(struct wire_reader *fields, struct error *err)
{
    struct stat status;
    const char *data = MAP_FAILED;
    if (fstat(STDIN_FILENO, &status) == 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (data == MAP_FAILED)
        return error_set(err, -errno, "read the worker's input");
    *fields = (struct wire_reader){.at = data, .left = (size_t)status.st_size};
    return 0;
}

int request_send_ready(uint64_t size_bytes)
{
    auto_buffer struct buffer message = {0};
    wire_begin(&message, WORKER_READY, 0);
    wire_put_u64(&message, size_bytes);
    return wire_send(WORKER_SOCKET_FD, &message, NULL);
}

static int send_result(struct request *request, size_t least_bytes)
{
    auto_buffer struct buffer message = {0};
    int rc = 0;
    while (rc == 0 && request->result.size >= least_bytes) {
        size_t size = number_min(request->result.size, WIRE_MAX_DATA_BYTES);
        wire_begin(&message, WORKER_RESULT, 0);
        wire_put_bytes(&message, request->result.data, size);
        buffer_consume(&request->result, size);
        rc = wire_send(WORKER_SOCKET_FD, &message, NULL);
    }
    return rc;
}

int request_drain(struct request *request)
{
    return send_result(request, WIRE_MAX_DATA_BYTES);
}

int request_succeed(struct request *request)
{
    int rc = send_result(request, 1);
    return rc < 0 ? rc : wire_send_ok(WORKER_SOCKET_FD, 0);
}
