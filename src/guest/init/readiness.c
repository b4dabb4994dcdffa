#include "readiness.h"

#include "hutch/base/fd.h"
#include "loopback.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct readiness readiness_begin(const struct service_definition *service)
{
    struct readiness readiness = {service};
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &readiness.since);
    return readiness;
}

static bool accepts(uint32_t family, uint16_t port)
{
    auto_close int fd = loopback_start_connecting(family, port);
    struct pollfd state = {fd, POLLOUT};
    return fd >= 0 && poll(&state, 1, -1) == 1 && !(state.revents & POLLERR);
}

/* Even /tmp is on the disk, so a socket or a marker from an earlier run is usually still there. */
static bool is_new(const char *path, struct timespec since)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    return status.st_ctim.tv_sec == since.tv_sec ? status.st_ctim.tv_nsec >= since.tv_nsec
                                                 : status.st_ctim.tv_sec > since.tv_sec;
}

bool readiness_holds(const struct readiness *readiness)
{
    const struct service_definition *service = readiness->service;
    if (service->check == CHECK_PATH)
        return is_new(service->path, readiness->since);
    return accepts(AF_INET, (uint16_t)service->port) || accepts(AF_INET6, (uint16_t)service->port);
}
