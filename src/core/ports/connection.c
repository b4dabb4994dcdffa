/* The loop cannot enter a session's network, so the session's init makes each socket there.
 * Init may keep a copy and change its flags, so no call here relies on them in order not to block.
 */
#include "hutch/core/ports.h"

#include "../sessions/lifecycle.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum { CONNECT_S = 10 };

enum port_state { PORT_ASKING, PORT_CONNECTING, PORT_OPEN, PORT_FAILED, PORT_CLOSED };

struct port_connection {
    struct session *session;
    const struct port_events *events;
    void *context;
    enum port_state state;
    unsigned holders; /* The owner's timer, and a wait for the session or for its init. */
    unsigned port;
    int family;
    int channel_fd; /* Where init sends the socket. Its own connection carries no descriptors. */
    int fd;
    uv_poll_t *poll;
    int awaited;
    uv_timer_t timer;
};

/* The session counts it until init has answered, so a silent init gathers no more than the limit.
 */
static void release(struct port_connection *connection)
{
    if (--connection->holders)
        return;
    connection->session->port_connections--;
    lifecycle_unuse(connection->session);
    free(connection);
}

static void on_poll_closed(uv_handle_t *poll)
{
    free(poll);
}

static void drop_socket(struct port_connection *connection)
{
    if (connection->poll)
        uv_close(take_ptr(&connection->poll), on_poll_closed);
    socket_close_at_once(&connection->fd);
}

static void settle(struct port_connection *connection, const struct error *err)
{
    connection->state = err ? PORT_FAILED : PORT_OPEN;
    (void)uv_timer_stop(&connection->timer);
    if (err)
        drop_socket(connection);
    connection->events->on_open(connection->context, err);
}

static void fail(struct port_connection *connection, int rc)
{
    struct error err;
    (void)error_set(&err, rc, "connect to port %u in the session", connection->port);
    err.code = rc == -ETIMEDOUT ? ERROR_BAD_GATEWAY : ERROR_UNAVAILABLE;
    settle(connection, &err);
}

static void ask_init(struct port_connection *connection, int family);

/* Any failure on ::1 counts as a refusal, since the kernel may have no IPv6. */
static void try_next(struct port_connection *connection, int rc)
{
    struct error err;
    drop_socket(connection);
    if (connection->family == AF_INET) {
        if (rc == -ECONNREFUSED)
            ask_init(connection, AF_INET6);
        else
            fail(connection, rc);
        return;
    }
    (void)error_hint(&err,
                     error_refuse(&err, ERROR_BAD_GATEWAY,
                                  "nothing listens on port %u in the session", connection->port),
                     "Start a server on localhost or on all addresses. "
                     "GET /v1/sessions/{session}/ports?port=%u&wait_ms=30000 waits for it.",
                     connection->port);
    settle(connection, &err);
}

static void on_connected(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct port_connection *connection = poll->data;
    (void)uv_poll_stop(poll);
    /* A server that accepted and reset at once does listen. The first read or write will tell. */
    int problem = socket_option(connection->fd, SO_ERROR);
    if (problem && problem != ECONNRESET && problem != EPIPE)
        try_next(connection, -problem);
    else
        settle(connection, NULL);
}

/* -EBADMSG unless it is exactly one TCP socket of the family that was asked for. */
static int receive_socket(int channel_fd, int family)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    struct wire_reader message;
    struct wire_fds fds = {0};
    int rc = wire_receive(channel_fd, space, &message, &fds);
    if (rc == 0 && fds.count == 1 && socket_option(fds.fd[0], SO_DOMAIN) == family &&
        socket_option(fds.fd[0], SO_TYPE) == SOCK_STREAM &&
        socket_option(fds.fd[0], SO_PROTOCOL) == IPPROTO_TCP)
        return fds.fd[0];
    while (fds.count)
        socket_close_at_once(&fds.fd[--fds.count]);
    return rc == -EMFILE ? rc : -EBADMSG;
}

static int watch_socket(struct port_connection *connection)
{
    auto_free uv_poll_t *poll = memory_alloc(sizeof(*poll));
    int rc = uv_poll_init(session_loop(connection->session), poll, connection->fd);
    if (rc < 0)
        return rc;
    (void)setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    poll->data = connection;
    connection->poll = take_ptr(&poll);
    connection->state = PORT_CONNECTING;
    return uv_poll_start(connection->poll, UV_WRITABLE, on_connected);
}

static void take_answer(struct port_connection *connection, int channel_fd,
                        struct wire_reader *answer)
{
    int problem = (uint16_t)wire_get_u32(answer);
    if (problem) {
        try_next(connection, -problem);
        return;
    }
    connection->fd = receive_socket(channel_fd, connection->family);
    answer->failed |= connection->fd == -EBADMSG;
    int rc = connection->fd < 0 ? connection->fd : watch_socket(connection);
    if (rc < 0)
        fail(connection, rc);
}

static void on_answer(void *context, struct wire_reader *answer, const struct error *err)
{
    struct port_connection *connection = context;
    auto_close int channel_fd = take_fd(&connection->channel_fd);
    if (connection->state == PORT_ASKING && err)
        settle(connection, err);
    else if (connection->state == PORT_ASKING)
        take_answer(connection, channel_fd, answer);
    release(connection);
}

static void ask_init(struct port_connection *connection, int family)
{
    struct session *session = connection->session;
    int pair[2];
    if (!session->guest.link) {
        struct error err;
        (void)lifecycle_explain_loss(session, &err);
        settle(connection, &err);
        return;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
        fail(connection, -errno);
        return;
    }
    struct buffer message = {0};
    wire_begin(&message, INIT_CONNECT, 0);
    wire_put_u32(&message, (uint32_t)family);
    wire_put_u32(&message, connection->port);
    connection->state = PORT_ASKING;
    connection->family = family;
    connection->channel_fd = pair[0];
    connection->holders++;
    (void)guest_ask(&session->guest, &message, &(struct wire_fds){{pair[1]}, 1}, on_answer,
                    connection);
}

static void on_overdue(uv_timer_t *timer)
{
    fail(timer->data, -ETIMEDOUT);
}

/* A visitor would get the session's network and credentials. */
static void refuse_door(struct port_connection *connection)
{
    struct error err;
    (void)error_refuse(&err, ERROR_FORBIDDEN,
                       "port %u is the session's way out, not a server in it", connection->port);
    settle(connection, &err);
}

static void on_session_ready(void *context, const struct error *err)
{
    struct port_connection *connection = context;
    if (connection->state == PORT_ASKING && err) {
        settle(connection, err);
    } else if (connection->state == PORT_ASKING && connection->session->gate &&
               gate_is_door_port(connection->port)) {
        refuse_door(connection);
    } else if (connection->state == PORT_ASKING) {
        (void)uv_timer_start(&connection->timer, on_overdue, CONNECT_S * 1000, 0);
        ask_init(connection, AF_INET);
    }
    release(connection);
}

int port_connect(struct session *session, const struct actor *actor, unsigned port,
                 const struct port_events *events, void *context,
                 struct port_connection **connection, struct error *err)
{
    if (session->port_connections >= PORT_MAX_CONNECTIONS)
        return error_refuse(err, ERROR_QUOTA_EXCEEDED,
                            "the session has %d connections to its ports, the most that it may",
                            PORT_MAX_CONNECTIONS);
    log_debug("request %s: port %u of session %s", actor->request_id, port, session->id);
    struct port_connection *made = memory_alloc(sizeof(*made));
    *made = (struct port_connection){session,      events,           context, .holders = 2,
                                     .port = port, .channel_fd = -1, .fd = -1};
    (void)uv_timer_init(session_loop(session), &made->timer);
    made->timer.data = made;
    session->port_connections++;
    lifecycle_use(session, on_session_ready, made);
    *connection = made;
    return 0;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct port_connection *connection = poll->data;
    (void)uv_poll_stop(poll);
    connection->awaited = 0;
    connection->events->on_wake(connection->context);
}

static void await(struct port_connection *connection, int event)
{
    if (connection->awaited & event)
        return;
    connection->awaited |= event;
    (void)uv_poll_start(connection->poll, connection->awaited, on_ready);
}

void port_await_bytes(struct port_connection *connection)
{
    await(connection, UV_READABLE);
}

ssize_t port_read(struct port_connection *connection, char *space, size_t size)
{
    ssize_t got = recv(connection->fd, space, size, MSG_DONTWAIT);
    if (got < 0)
        got = -errno;
    if (got == -EAGAIN)
        await(connection, UV_READABLE);
    return got;
}

ssize_t port_write(struct port_connection *connection, const char *data, size_t size)
{
    ssize_t sent = send(connection->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        sent = -errno;
    if (sent == -EAGAIN || (sent >= 0 && (size_t)sent < size))
        await(connection, UV_WRITABLE);
    return sent;
}

static void on_timer_closed(uv_handle_t *timer)
{
    release(timer->data);
}

void port_close(struct port_connection *connection)
{
    if (!connection)
        return;
    connection->state = PORT_CLOSED;
    drop_socket(connection);
    uv_close((uv_handle_t *)&connection->timer, on_timer_closed);
}
