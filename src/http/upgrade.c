#include "upgrade.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "request.h"
#include "subprotocol.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

void http_upgrade_begin(struct http_upgrade *upgrade, const struct http_source *source,
                        void *context)
{
    struct http_request *request = upgrade->request;
    upgrade->fd = -1;
    request->answer.upgrade = upgrade;
    http_add_header(request, "Upgrade", "websocket");
    http_subprotocol_choose(request);
    http_respond_stream(request, MHD_HTTP_SWITCHING_PROTOCOLS, NULL, -1, source, context);
}

static void on_upgraded(void *context, struct MHD_Connection *mhd, void *slot, const char *early,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *handle)
{
    (void)mhd;
    (void)slot;
    struct http_upgrade *upgrade = context;
    const struct http_connection *connection = upgrade->request->connection;
    upgrade->handle = handle;
    buffer_append(&upgrade->early, early, early_size);
    auto_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || connection->abandoned || connection->server->state != HTTP_SERVING ||
        uv_poll_init(upgrade->request->loop, &upgrade->poll, copy) < 0) {
        http_upgrade_abort(upgrade);
        return;
    }
    (void)setsockopt(copy, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    upgrade->fd = take_fd(&copy);
    upgrade->on_open(upgrade);
}

struct MHD_Response *http_upgrade_make_response(struct http_upgrade *upgrade)
{
    return MHD_create_response_for_upgrade(on_upgraded, upgrade);
}

ssize_t http_upgrade_receive(struct http_upgrade *upgrade, void *space, size_t size)
{
    if (!upgrade->early.size) {
        ssize_t got = recv(upgrade->fd, space, size, 0);
        return got < 0 ? -errno : got;
    }
    size = number_min(size, upgrade->early.size);
    memcpy(space, upgrade->early.data, size);
    buffer_consume(&upgrade->early, size);
    return (ssize_t)size;
}

void http_upgrade_abort(struct http_upgrade *upgrade)
{
    if (!upgrade->handle)
        return;
    if (upgrade->fd >= 0)
        uv_close((uv_handle_t *)&upgrade->poll, upgrade->on_poll_closed);
    fd_close(&upgrade->fd);
    buffer_free(&upgrade->early);
    (void)MHD_upgrade_action(take_ptr(&upgrade->handle), MHD_UPGRADE_ACTION_CLOSE);
    /* Until it runs again, libmicrohttpd keeps the socket open. */
    http_server_kick(upgrade->request->connection->server);
}
