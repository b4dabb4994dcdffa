#include "hutch/net/proxy.h"

#include "headers.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/ports.h"
#include "hutch/http/tunnel.h"
#include "hutch/http/websocket.h"

#include <errno.h>
#include <string.h>

enum { PIECE_BYTES = 64 * 1024, DEADLOCK_S = 10 };

enum upload { UPLOAD_FLOWING, UPLOAD_RECEIVED, UPLOAD_REFUSED };

struct proxy {
    struct http_request *request;
    struct proxy_route route;
    proxy_end_fn *on_end;
    void *context;
    struct port_connection *connection;
    bool is_websocket;
    enum upload upload;
    struct buffer unsent; /* The head, or one piece of the body. */
    struct response response;
    bool answered;
    struct http_tunnel *tunnel;
    uv_timer_t deadlock;
};

static void on_closed(uv_handle_t *timer)
{
    struct proxy *proxy = timer->data;
    buffer_free(&proxy->unsent);
    response_free(&proxy->response);
    free(proxy);
}

static void discard(struct proxy *proxy)
{
    port_close(proxy->connection);
    uv_close((uv_handle_t *)&proxy->deadlock, on_closed);
}

static void finish(struct proxy *proxy, const struct error *err)
{
    http_on_hangup(proxy->request, NULL, NULL);
    discard(proxy);
    proxy->on_end(proxy->context, err);
}

static void fail(struct proxy *proxy, const char *defect)
{
    struct error err;
    (void)error_refuse(&err, ERROR_BAD_GATEWAY,
                       "the server on port %u gave no usable HTTP response: %s", proxy->route.port,
                       defect);
    finish(proxy, &err);
}

static void on_hangup(void *context)
{
    fail(context, "the client hung up first");
}

static void on_done(void *context)
{
    finish(context, NULL);
}

/* Reads one piece, so that a server which sends much and says little cannot keep the loop. */
static void receive(struct proxy *proxy)
{
    static char space[PIECE_BYTES];
    ssize_t got = port_read(proxy->connection, space, sizeof(space));
    if (got >= 0)
        response_feed(&proxy->response, space, (size_t)got);
    else if (got != -EAGAIN)
        response_break(&proxy->response, "it reset the connection");
}

static ssize_t take_body(struct proxy *proxy, char *space, size_t size)
{
    struct buffer *body = &proxy->response.body;
    size = number_min(size, body->size);
    memcpy(space, body->data, size);
    buffer_consume(body, size);
    return (ssize_t)size;
}

static ssize_t on_body_wanted(void *context, char *space, size_t size)
{
    struct proxy *proxy = context;
    const struct response *response = &proxy->response;
    if (!response->body.size && response->phase == RESPONSE_IN_BODY)
        receive(proxy);
    if (response->body.size)
        return take_body(proxy, space, size);
    if (response->phase != RESPONSE_IN_BODY)
        return response->phase == RESPONSE_WHOLE ? 0 : -EIO;
    port_await_bytes(proxy->connection);
    return -EAGAIN;
}

static ssize_t on_frames_wanted(void *context, char *space, size_t size)
{
    struct proxy *proxy = context;
    return proxy->response.body.size ? take_body(proxy, space, size)
                                     : port_read(proxy->connection, space, size);
}

static ssize_t on_frames(void *context, const char *data, size_t size)
{
    const struct proxy *proxy = context;
    return port_write(proxy->connection, data, size);
}

static void answer(struct proxy *proxy)
{
    static const struct http_source source = {on_body_wanted, on_done};
    static const struct http_tunnel_peer peer = {on_frames_wanted, on_frames, on_done};
    struct http_request *request = proxy->request;
    struct response *response = &proxy->response;
    bool switches = response->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (switches && !proxy->is_websocket) {
        fail(proxy, "it switched protocols unasked");
        return;
    }
    if (!switches && proxy->route.only_switches) {
        auto_free char *defect =
            memory_format("it answered a handshake with status %u", response->status);
        fail(proxy, defect);
        return;
    }
    if (!headers_fit(response, request)) {
        fail(proxy, "its headers and the request's are together over 30 KiB");
        return;
    }
    (void)uv_timer_stop(&proxy->deadlock);
    proxy->answered = true;
    headers_pass_response(response, &proxy->route, request);
    if (switches) {
        proxy->tunnel = http_tunnel_open(request, &peer, proxy);
    } else if (response->phase == RESPONSE_WHOLE && !response->is_for_head) {
        /* Unlike a stream, this can reach a client that is still sending. */
        finish(proxy, NULL);
        http_respond(request, response->status, NULL, &response->body);
    } else {
        http_respond_stream(request, response->status, NULL, response->size_bytes, &source, proxy);
    }
}

static void on_deadlock(uv_timer_t *timer)
{
    struct proxy *proxy = timer->data;
    if (proxy->response.phase == RESPONSE_WHOLE || proxy->response.status >= 300)
        answer(proxy);
    else
        fail(proxy, "it stopped reading the request in order to answer, and an answer is passed "
                    "on only after the whole request");
}

static void flush(struct proxy *proxy)
{
    if (!proxy->unsent.size)
        return;
    ssize_t sent = port_write(proxy->connection, proxy->unsent.data, proxy->unsent.size);
    if (sent == -EAGAIN)
        return;
    (void)uv_timer_stop(&proxy->deadlock);
    buffer_consume(&proxy->unsent, sent < 0 ? proxy->unsent.size : (size_t)sent);
    if (sent < 0)
        proxy->upload = UPLOAD_REFUSED;
}

static bool can_read_on(const struct response *response)
{
    return response->phase < RESPONSE_WHOLE && response->body.size < PIECE_BYTES;
}

/* libmicrohttpd cannot answer while it receives, and to answer is to drop the rest of the request.
 * So a server that begins its answer early still gets all of it, unless it wants no more. */
static bool may_answer(const struct proxy *proxy)
{
    if (proxy->response.phase == RESPONSE_IN_HEAD)
        return false;
    if (proxy->upload == UPLOAD_RECEIVED && !proxy->unsent.size)
        return true;
    return !can_read_on(&proxy->response) &&
           (proxy->upload == UPLOAD_REFUSED || proxy->response.status >= 400);
}

/* The server takes no more of the request, and may be waiting for us to take its answer. */
static bool may_be_deadlocked(const struct proxy *proxy)
{
    return proxy->unsent.size && proxy->response.phase != RESPONSE_IN_HEAD &&
           (!can_read_on(&proxy->response) || proxy->response.status >= 300);
}

static void consider_answer(struct proxy *proxy)
{
    const struct response *response = &proxy->response;
    if (response->phase == RESPONSE_BROKEN) {
        fail(proxy, response->defect);
    } else if (may_answer(proxy)) {
        answer(proxy);
    } else {
        if (can_read_on(response))
            port_await_bytes(proxy->connection);
        if (may_be_deadlocked(proxy) && !uv_is_active((uv_handle_t *)&proxy->deadlock))
            (void)uv_timer_start(&proxy->deadlock, on_deadlock, DEADLOCK_S * 1000, 0);
    }
}

static void on_wake(void *context)
{
    struct proxy *proxy = context;
    if (proxy->tunnel) {
        http_tunnel_wake(proxy->tunnel);
        return;
    }
    flush(proxy);
    if (proxy->answered || !proxy->unsent.size)
        http_wake(proxy->request);
    if (proxy->answered)
        return;
    if (can_read_on(&proxy->response))
        receive(proxy);
    consider_answer(proxy);
}

static size_t on_body_data(void *context, const char *data, size_t size)
{
    struct proxy *proxy = context;
    if (proxy->unsent.size || proxy->upload == UPLOAD_REFUSED)
        return 0;
    bool is_chunked = http_body_size(proxy->request) < 0;
    if (is_chunked)
        buffer_printf(&proxy->unsent, "%zx\r\n", size);
    buffer_append(&proxy->unsent, data, size);
    if (is_chunked)
        buffer_append_text(&proxy->unsent, "\r\n");
    flush(proxy);
    consider_answer(proxy);
    return size;
}

static void on_body_end(void *context)
{
    struct proxy *proxy = context;
    if (proxy->upload == UPLOAD_FLOWING && http_body_size(proxy->request) < 0)
        buffer_append_text(&proxy->unsent, "0\r\n\r\n");
    proxy->upload = UPLOAD_RECEIVED;
    flush(proxy);
    consider_answer(proxy);
}

static void on_open(void *context, const struct error *err)
{
    static const struct http_sink sink = {on_body_data, on_body_end};
    struct proxy *proxy = context;
    if (err) {
        finish(proxy, err);
        return;
    }
    if (proxy->upload == UPLOAD_FLOWING)
        http_receive(proxy->request, &sink, proxy);
    flush(proxy);
    consider_answer(proxy);
}

int proxy_start(struct http_request *request, struct session *session, const struct actor *actor,
                const struct proxy_route *route, proxy_end_fn *on_end, void *context,
                struct error *err)
{
    static const struct port_events events = {on_open, on_wake};
    bool has_body = http_body_size(request) != 0;
    struct proxy *proxy = memory_alloc(sizeof(*proxy));
    *proxy = (struct proxy){request,
                            *route,
                            on_end,
                            context,
                            .is_websocket = !has_body && websocket_check(request, err) == 0,
                            .upload = has_body ? UPLOAD_FLOWING : UPLOAD_RECEIVED};
    response_init(&proxy->response, http_method(request));
    (void)uv_timer_init(session_loop(session), &proxy->deadlock);
    proxy->deadlock.data = proxy;
    int rc = headers_write_request(request, route, proxy->is_websocket, &proxy->unsent, err);
    if (rc == 0)
        rc = port_connect(session, actor, route->port, &events, proxy, &proxy->connection, err);
    if (rc < 0)
        discard(proxy);
    else
        http_on_hangup(request, on_hangup, proxy);
    return rc;
}
