#include "hutch/http/door.h"

#include "door.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/un.h>

enum { RETRY_MS = 100 };

struct http_door {
    struct http_server *server;
    /* Some versions of libmicrohttpd announce a connection only in their next run, so the door's
     * name travels with it as the client's address. */
    struct sockaddr_un name;
    struct http_door_options options;
    uv_poll_t poll;
    uv_timer_t timer;
    struct list connections;
    size_t room;
};

static void on_knock(uv_poll_t *poll, int status, int events);

static void watch(struct http_door *door)
{
    if (door->room)
        (void)uv_poll_start(&door->poll, UV_READABLE, on_knock);
    else
        (void)uv_poll_stop(&door->poll);
}

static void on_retry(uv_timer_t *timer)
{
    watch(timer->data);
}

static void on_knock(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct http_door *door = poll->data;
    int fd = door->options.accept(door->options.context, door->options.listen_fd);
    if (status < 0 || (fd < 0 && fd != -EAGAIN)) {
        /* With no descriptor to spare, the socket stays readable. */
        (void)uv_poll_stop(poll);
        (void)uv_timer_start(&door->timer, on_retry, RETRY_MS, 0);
    }
    if (fd < 0)
        return;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)MHD_add_connection(door->server->daemon, fd, (const struct sockaddr *)&door->name,
                             sizeof(door->name));
    http_server_kick(door->server);
}

bool http_door_enter(struct http_connection *connection)
{
    const struct sockaddr_un *name =
        (const void *)MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    struct http_door *door = map_get(&connection->server->doors, name->sun_path);
    if (!door || !door->room)
        return false;
    connection->door = door;
    connection->context = door->options.context;
    list_append(&door->connections, &connection->door_link);
    door->room--;
    watch(door);
    return true;
}

void http_door_leave(struct http_connection *connection)
{
    struct http_door *door = take_ptr(&connection->door);
    if (!door)
        return;
    list_remove(&connection->door_link);
    door->room++;
    watch(door);
}

struct http_door *http_door_open(struct http_server *server, struct http_door_options options)
{
    auto_free struct http_door *door = memory_alloc(sizeof(*door));
    *door = (struct http_door){server, {AF_UNIX}, options, .room = options.max_connections};
    if (uv_poll_init(server->loop, &door->poll, options.listen_fd) < 0)
        return NULL;
    (void)uv_timer_init(server->loop, &door->timer);
    door->poll.data = door->timer.data = door;
    list_init(&door->connections);
    (void)snprintf(door->name.sun_path, sizeof(door->name.sun_path), "%" PRIu64,
                   ++server->latest_door);
    map_put(&server->doors, door->name.sun_path, door);
    watch(door);
    return take_ptr(&door);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct http_door *door = poll->data;
    uv_close((uv_handle_t *)&door->timer, on_timer_closed);
}

void http_door_close(struct http_door *door)
{
    if (!door)
        return;
    while (!list_empty(&door->connections)) {
        struct http_connection *connection =
            container_of(list_shift(&door->connections), struct http_connection, door_link);
        connection->door = NULL;
        (void)shutdown(connection->fd, SHUT_RDWR);
        http_connection_abandon(connection);
    }
    map_remove(&door->server->doors, door->name.sun_path);
    (void)uv_timer_stop(&door->timer);
    uv_close((uv_handle_t *)&door->poll, on_poll_closed);
}
