#include "listen.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/wire/layout.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

const char *listen_rule(const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t port = 0;
    bool bracketed = colon && colon > text && text[0] == '[' && colon[-1] == ']';
    if (!colon || colon == text || number_parse(colon + 1, &port) < 0 || port > UINT16_MAX ||
        (!bracketed && strchr(text, ':') != colon))
        return "must be HOST:PORT, like 127.0.0.1:7420 or [::1]:7420";
    return NULL;
}

static int open_listener(const struct sockaddr *address, socklen_t size)
{
    auto_close int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

static char *describe(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        (void)getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                          NI_NUMERICHOST | NI_NUMERICSERV);
    return address.ss_family == AF_INET6 ? memory_format("[%s]:%s", host, port)
                                         : memory_format("%s:%s", host, port);
}

int listen_on_tcp(const char *address, char **bound, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int brackets = address[0] == '[';
    auto_free char *host =
        memory_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo *found = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(host, colon + 1, &hints, &found);
    if (status)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "listen on %s: %s", address,
                            gai_strerror(status));
    int fd = open_listener(found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    if (fd < 0)
        return error_hint(err, error_set(err, fd, "listen on %s", address),
                          "Choose another address with --listen.");
    *bound = describe(fd);
    return fd;
}

int listen_in_state_dir(struct error *err)
{
    struct sockaddr_un address = {AF_UNIX, STATE_API_SOCKET};
    (void)unlink(STATE_API_SOCKET);
    auto_close int fd = open_listener((struct sockaddr *)&address, sizeof(address));
    if (fd < 0 || chmod(STATE_API_SOCKET, 0666) < 0)
        return error_set(err, fd < 0 ? fd : -errno, "listen on " STATE_API_SOCKET);
    return take_fd(&fd);
}
