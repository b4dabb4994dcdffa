#include "connection.h"

#include "hutch/base/memory.h"
#include "hutch/wire/init.h"
#include "init.h"
#include "requests.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct unsent {
    struct list link;
    struct buffer message;
};

static void drop_first(struct connection *connection)
{
    struct unsent *unsent = container_of(list_shift(&connection->unsent), struct unsent, link);
    buffer_free(&unsent->message);
    free(unsent);
}

static void disconnect(struct init *init)
{
    watch_close(&init->connection.socket);
    while (!list_empty(&init->connection.unsent))
        drop_first(&init->connection);
    requests_abandon(init);
}

/* A failure to send is left for the next read to find, since the callers are walking lists. */
void connection_send(struct init *init, struct buffer *message)
{
    struct connection *connection = &init->connection;
    if (connection->socket.fd < 0 ||
        (list_empty(&connection->unsent) && wire_send(connection->socket.fd, message, NULL) == 0)) {
        buffer_free(message);
        return;
    }
    struct unsent *unsent = memory_alloc(sizeof(*unsent));
    unsent->message = buffer_take(message);
    list_append(&connection->unsent, &unsent->link);
    (void)watch_set(&connection->socket, EPOLLOUT);
}

void connection_send_ok(struct init *init, uint32_t tag)
{
    struct buffer message = {0};
    wire_begin(&message, WIRE_OK, tag);
    connection_send(init, &message);
}

void connection_send_error(struct init *init, uint32_t tag, const struct error *err)
{
    struct buffer message = {0};
    wire_begin_error(&message, tag, err);
    connection_send(init, &message);
}

static int flush(struct connection *connection)
{
    while (!list_empty(&connection->unsent)) {
        struct unsent *first = container_of(connection->unsent.next, struct unsent, link);
        int rc = wire_send(connection->socket.fd, &first->message, NULL);
        if (rc < 0)
            return rc;
        drop_first(connection);
    }
    return watch_set(&connection->socket, EPOLLIN);
}

static int receive(struct init *init)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    struct wire_reader request;
    auto_close_fds struct wire_fds fds = {0};
    int rc = wire_receive(init->connection.socket.fd, space, &request, &fds);
    if (rc == 0 || rc == -EMFILE)
        requests_handle(init, &request, &fds);
    return rc == -EMFILE ? 0 : rc;
}

static void on_socket(struct init *init, struct watch *watch)
{
    int rc = watch->events == EPOLLOUT ? flush(&init->connection) : receive(init);
    if (rc < 0 && rc != -EAGAIN)
        disconnect(init);
}

static int greet(struct init *init, int fd)
{
    init->connection.socket = (struct watch){.fd = fd, .on_ready = on_socket};
    int rc = watch_set(&init->connection.socket, EPOLLIN);
    struct buffer hello = {0};
    wire_begin(&hello, INIT_HELLO, 0);
    wire_put_u32(&hello, INIT_VERSION);
    wire_put_u32(&hello, init->doors.fds.count > 0);
    connection_send(init, &hello);
    return rc;
}

static void on_listener(struct init *init, struct watch *watch)
{
    /* The old connection goes first, which frees a descriptor if there is none to spare. */
    disconnect(init);
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0 && greet(init, fd) < 0)
        disconnect(init);
}

int connection_setup(struct init *init)
{
    struct connection *connection = &init->connection;
    list_init(&connection->unsent);
    connection->listener = (struct watch){.fd = INIT_FD_LISTENER, .on_ready = on_listener};
    if (fcntl(INIT_FD_CONNECTION, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    int rc = watch_set(&connection->listener, EPOLLIN);
    return rc < 0 ? rc : greet(init, INIT_FD_CONNECTION);
}
