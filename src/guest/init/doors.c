#include "doors.h"

#include "hutch/base/fd.h"
#include "hutch/wire/gate.h"
#include "init.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* Connections wait there while no daemon runs. */
enum { BACKLOG = 512 };

static int make_door(struct gate_socket door)
{
    const struct sockaddr_in address = {AF_INET, htons(door.port), {htonl(INADDR_LOOPBACK)}};
    bool is_stream = door.type == SOCK_STREAM;
    auto_close int fd = socket(AF_INET, door.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* For TCP this only gets past the remains of closed connections. For UDP it would share. */
    if (fd < 0 ||
        (is_stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        (is_stream && listen(fd, BACKLOG) < 0))
        return -errno;
    return take_fd(&fd);
}

static int explain(struct gate_socket door, int rc, struct error *err)
{
    if (rc != -EADDRINUSE)
        return error_set(err, rc, "listen on port %u in the session", door.port);
    rc = error_refuse(err, ERROR_CONFLICT,
                      "%s port %u is in use in the session, and its network needs that port",
                      door.type == SOCK_STREAM ? "TCP" : "UDP", door.port);
    return error_hint(err, rc, "End the process that has it, or stop the session, and try again.");
}

static int make_all(struct doors *doors, struct error *err)
{
    auto_close_fds struct wire_fds made = {0};
    for (int door = 0; door < GATE_DOOR_COUNT; door++) {
        int fd = make_door(gate_sockets[door]);
        if (fd < 0)
            return explain(gate_sockets[door], fd, err);
        wire_fds_add(&made, fd);
    }
    int names_fd = memfd_create("names", MFD_CLOEXEC);
    if (names_fd < 0)
        return error_set(err, -errno, "make the session's table of names");
    wire_fds_add(&made, names_fd);
    doors->fds = made;
    made.count = 0;
    return 0;
}

int doors_open(struct init *init, uint32_t tag, int channel_fd, struct error *err)
{
    struct doors *doors = &init->doors;
    int rc = doors->fds.count ? 0 : make_all(doors, err);
    if (rc < 0)
        return rc;
    auto_buffer struct buffer message = {0};
    wire_begin(&message, WIRE_OK, tag);
    rc = wire_send(channel_fd, &message, &doors->fds);
    if (rc < 0)
        return error_set(err, rc, "hand over the session's listeners");
    wire_put_u32(&message, doors->diverts);
    connection_send(init, &message);
    return 0;
}

void doors_complete(struct doors *doors, struct wire_fds *link)
{
    if (doors->diverts)
        return;
    doors->diverts = link->count == 1;
    if (doors->diverts)
        doors->link_fd = take_fd(&link->fd[0]);
    else
        wire_fds_close(&doors->fds);
}
