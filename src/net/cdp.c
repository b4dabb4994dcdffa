/* Chromium's WebSocket has a new path at each start. So we ask it for that, and then leave the
 * request to the proxy. */
#include "hutch/net/desktop_sockets.h"

#include "hutch/base/memory.h"
#include "hutch/core/desktop.h"
#include "hutch/core/ports.h"
#include "hutch/http/websocket.h"
#include "response.h"

#include <errno.h>
#include <string.h>

#define QUESTION "GET /json/version HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
#define BROWSER_PATH "/devtools/browser/"
#define ID_ALPHABET "0123456789abcdef-"

enum { MAX_ANSWER_BYTES = 8192, MAX_ID_BYTES = 64, ANSWER_S = 30 };

struct cdp {
    struct http_request *request;
    struct session *session; /* The caller holds it until `on_end`. */
    struct actor actor;
    proxy_end_fn *on_end;
    void *context;
    struct port_connection *connection;
    struct response response;
    uv_timer_t deadline;
    char *path;
};

static void on_closed(uv_handle_t *timer)
{
    auto_free struct cdp *cdp = timer->data;
    response_free(&cdp->response);
    free(cdp->path);
}

static void finish(void *context, const struct error *err)
{
    struct cdp *cdp = context;
    http_on_hangup(cdp->request, NULL, NULL);
    port_close(cdp->connection);
    uv_close((uv_handle_t *)&cdp->deadline, on_closed);
    cdp->on_end(cdp->context, err);
}

static void fail(struct cdp *cdp, const char *cause)
{
    struct error err;
    (void)error_hint(
        &err,
        error_refuse(&err, ERROR_BAD_GATEWAY, "the desktop's browser does not answer: %s", cause),
        "One that was closed starts again by itself. GET /v1/sessions/{session}/services tells "
        "whether it is ready.");
    finish(cdp, &err);
}

static void on_hangup(void *context)
{
    fail(context, "the client hung up first");
}

static void on_overdue(uv_timer_t *timer)
{
    fail(timer->data, "it took the connection and stayed silent");
}

static char *find_path(const struct buffer *body)
{
    json_auto_t *version = json_loadb(buffer_text(body), body->size, 0, NULL);
    const char *url = json_string_value(json_object_get(version, "webSocketDebuggerUrl"));
    const char *path = url ? strstr(url, BROWSER_PATH) : NULL;
    const char *id = path ? path + strlen(BROWSER_PATH) : NULL;
    return id && strlen(id) <= MAX_ID_BYTES && !id[strspn(id, ID_ALPHABET)] ? memory_strdup(path)
                                                                            : NULL;
}

static void pass(struct cdp *cdp)
{
    cdp->path = find_path(&cdp->response.body);
    if (!cdp->path) {
        fail(cdp, "what listens on its port is not Chromium");
        return;
    }
    /* A second connection would undo a pause or a stop that has come meanwhile. */
    if (!session_is_awake(cdp->session)) {
        fail(cdp, "the session was paused or stopped");
        return;
    }
    (void)uv_timer_stop(&cdp->deadline);
    port_close(take_ptr(&cdp->connection));
    struct proxy_route route = {DESKTOP_CDP_PORT, PROXY_IN_API, cdp->path, "",
                                .only_switches = true};
    struct error err;
    if (proxy_start(cdp->request, cdp->session, &cdp->actor, &route, finish, cdp, &err) < 0)
        finish(cdp, &err);
    else
        desktop_note_connection(cdp->session, &cdp->actor, "cdp");
}

static void on_wake(void *context)
{
    struct cdp *cdp = context;
    struct response *response = &cdp->response;
    char space[MAX_ANSWER_BYTES];
    ssize_t got = port_read(cdp->connection, space, sizeof(space));
    if (got >= 0)
        response_feed(response, space, (size_t)got);
    else if (got != -EAGAIN)
        response_break(response, "it reset the connection");
    if (response->phase == RESPONSE_BROKEN)
        fail(cdp, response->defect);
    else if (response->body.size > MAX_ANSWER_BYTES)
        fail(cdp, "what listens on its port is not Chromium");
    else if (response->phase == RESPONSE_WHOLE)
        pass(cdp);
    else
        port_await_bytes(cdp->connection);
}

static void on_open(void *context, const struct error *err)
{
    struct cdp *cdp = context;
    if (err && err->code != ERROR_BAD_GATEWAY) {
        finish(cdp, err);
    } else if (err) {
        fail(cdp, err->message);
    } else if (port_write(cdp->connection, QUESTION, strlen(QUESTION)) != strlen(QUESTION)) {
        fail(cdp, "it reset the connection");
    } else {
        (void)uv_timer_start(&cdp->deadline, on_overdue, ANSWER_S * 1000, 0);
        port_await_bytes(cdp->connection);
    }
}

int cdp_start(struct http_request *request, struct session *session, const struct actor *actor,
              proxy_end_fn *on_end, void *context, struct error *err)
{
    static const struct port_events events = {on_open, on_wake};
    int rc = desktop_check(session, err);
    if (rc < 0 || (rc = websocket_check(request, err)) < 0)
        return rc;
    /* It has been read, and the proxy would wait for it. */
    if (http_body_size(request) != 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a WebSocket's handshake has no body");
    struct cdp *cdp = memory_alloc(sizeof(*cdp));
    *cdp = (struct cdp){request, session, *actor, on_end, context};
    rc = port_connect(session, actor, DESKTOP_CDP_PORT, &events, cdp, &cdp->connection, err);
    if (rc < 0) {
        free(cdp);
        return rc;
    }
    response_init(&cdp->response, "GET");
    (void)uv_timer_init(session_loop(session), &cdp->deadline);
    cdp->deadline.data = cdp;
    http_on_hangup(request, on_hangup, cdp);
    return 0;
}
