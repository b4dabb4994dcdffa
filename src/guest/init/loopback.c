#include "loopback.h"

#include "connection.h"
#include "hutch/base/fd.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

int loopback_start_connecting(uint32_t family, uint16_t port)
{
    const struct sockaddr_in v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    bool is_v6 = family == AF_INET6;
    auto_close int fd =
        socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int rc = is_v6 ? connect(fd, (const struct sockaddr *)&v6, sizeof(v6))
                   : connect(fd, (const struct sockaddr *)&v4, sizeof(v4));
    return rc < 0 && errno != EINPROGRESS ? -errno : take_fd(&fd);
}

int loopback_connect(struct init *init, struct wire_reader *request, const struct wire_fds *fds,
                     struct error *err)
{
    uint32_t family = wire_get_u32(request);
    uint32_t port = wire_get_u32(request);
    if (request->failed || fds->count != 1)
        return error_set(err, -EBADMSG, "read a request for a connection");
    auto_close int fd = loopback_start_connecting(family, (uint16_t)port);
    struct buffer message = {0};
    wire_begin(&message, WIRE_OK, request->tag);
    int rc = fd < 0 ? fd : wire_send(fds->fd[0], &message, &(struct wire_fds){{fd}, 1});
    wire_put_u32(&message, (uint32_t)-rc);
    connection_send(init, &message);
    return 0;
}
