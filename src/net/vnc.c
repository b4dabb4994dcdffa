/* A WebSocket's messages to a VNC server's TCP port, and back. The slower side holds the other. */
#include "hutch/net/desktop_sockets.h"

#include "hutch/base/memory.h"
#include "hutch/core/desktop.h"
#include "hutch/core/ports.h"
#include "hutch/http/websocket.h"
#include "rfb_filter.h"

#include <errno.h>

enum { PIECE_BYTES = 64 * 1024 };

struct vnc {
    struct http_request *request; /* Until the server is reached, and so are the next four. */
    struct session *session;
    struct actor actor;
    proxy_end_fn *on_end;
    void *context;
    struct port_connection *connection;
    struct websocket *socket;
    bool view_only;
    struct rfb_filter filter;
    struct buffer unsent;
    bool full;
};

static void discard(struct vnc *vnc)
{
    if (vnc->socket)
        websocket_close(vnc->socket);
    port_close(vnc->connection);
    buffer_free(&vnc->unsent);
    free(vnc);
}

static bool flush(struct vnc *vnc)
{
    ssize_t sent =
        vnc->unsent.size ? port_write(vnc->connection, vnc->unsent.data, vnc->unsent.size) : 0;
    if (sent > 0)
        buffer_consume(&vnc->unsent, (size_t)sent);
    websocket_pause(vnc->socket, vnc->unsent.size > 0);
    return sent >= 0 || sent == -EAGAIN;
}

/* Reads one piece, so that a busy screen cannot keep the loop. */
static bool receive(struct vnc *vnc)
{
    static char space[PIECE_BYTES];
    ssize_t got = vnc->full ? -EAGAIN : port_read(vnc->connection, space, sizeof(space));
    if (got <= 0)
        return got == -EAGAIN;
    vnc->full = !websocket_send(vnc->socket, true, space, (size_t)got);
    if (!vnc->full)
        port_await_bytes(vnc->connection);
    return true;
}

static void on_wake(void *context)
{
    if (!flush(context) || !receive(context))
        discard(context);
}

static void on_message(void *context, bool binary, const char *data, size_t size)
{
    struct vnc *vnc = context;
    bool is_sound = binary;
    if (is_sound && vnc->view_only)
        is_sound = rfb_filter_feed(&vnc->filter, data, size, &vnc->unsent);
    else if (is_sound)
        buffer_append(&vnc->unsent, data, size);
    if (!is_sound || !flush(vnc))
        discard(vnc);
}

static void on_room(void *context)
{
    struct vnc *vnc = context;
    vnc->full = false;
    port_await_bytes(vnc->connection);
}

static void on_socket_end(void *context)
{
    discard(context);
}

static void on_open(void *context, const struct error *err)
{
    static const struct websocket_events events = {on_message, on_room, on_socket_end};
    struct vnc *vnc = context;
    http_on_hangup(vnc->request, NULL, NULL);
    if (err) {
        struct error told = *err;
        if (told.code == ERROR_BAD_GATEWAY)
            (void)error_hint(&told, error_wrap(&told, -1, "the desktop's screen does not answer"),
                             "GET /v1/sessions/{session}/services tells whether it runs.");
        vnc->on_end(vnc->context, &told);
        discard(vnc);
        return;
    }
    desktop_note_connection(vnc->session, &vnc->actor, "vnc");
    vnc->on_end(vnc->context, NULL);
    vnc->socket = websocket_accept(vnc->request, &events, vnc);
    port_await_bytes(vnc->connection);
}

static void on_hangup(void *context)
{
    struct error err;
    (void)error_refuse(&err, ERROR_UNAVAILABLE, "the client hung up first");
    on_open(context, &err);
}

int vnc_start(struct http_request *request, struct session *session, const struct actor *actor,
              proxy_end_fn *on_end, void *context, struct error *err)
{
    static const struct port_events events = {on_open, on_wake};
    int rc = desktop_check(session, err);
    if (rc < 0 || (rc = websocket_check(request, err)) < 0 ||
        (rc = desktop_check_room(session, actor, err)) < 0)
        return rc;
    struct vnc *vnc = memory_alloc(sizeof(*vnc));
    *vnc = (struct vnc){request, session, *actor,
                        on_end,  context, .view_only = !desktop_may_control(actor)};
    rc = port_connect(session, actor, DESKTOP_VNC_PORT, &events, vnc, &vnc->connection, err);
    if (rc < 0)
        discard(vnc);
    else
        http_on_hangup(request, on_hangup, vnc);
    return rc;
}
