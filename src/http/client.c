/* Running libcurl from the loop. */
#include "call.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <string.h>

enum { MAX_IDLE_CONNECTIONS = 128 };

struct trust {
    struct trust *next;
    char *pem;
    int fd;
};

struct watcher {
    uv_poll_t poll;
    struct http_client *client;
    int fd;
};

static void advance(struct http_client *client, int fd, int flags)
{
    int count = 0;
    (void)libcurl->multi_socket_action(client->multi, fd, flags, &count);
    for (const CURLMsg *news; (news = libcurl->multi_info_read(client->multi, &count));) {
        void *call = NULL;
        (void)libcurl->easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &call);
        if (news->msg == CURLMSG_DONE && call)
            http_call_finish(call, news->data.result);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    const struct watcher *watcher = poll->data;
    advance(watcher->client, watcher->fd,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0) |
                (status < 0 ? CURL_CSELECT_ERR : 0));
}

static void on_watcher_closed(uv_handle_t *poll)
{
    free(poll->data);
}

static struct watcher *watcher_open(struct http_client *client, int fd)
{
    auto_free struct watcher *watcher = memory_alloc(sizeof(*watcher));
    *watcher = (struct watcher){.client = client, .fd = fd};
    if (uv_poll_init(client->timer.loop, &watcher->poll, fd) < 0)
        return NULL;
    watcher->poll.data = watcher;
    uv_unref((uv_handle_t *)&watcher->poll);
    (void)libcurl->multi_assign(client->multi, fd, watcher);
    return take_ptr(&watcher);
}

/* A socket that cannot be watched leaves its call to time out. */
static int on_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *slot)
{
    (void)easy;
    struct watcher *watcher = slot || wanted == CURL_POLL_REMOVE ? slot : watcher_open(context, fd);
    int events =
        (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (watcher && wanted == CURL_POLL_REMOVE)
        uv_close((uv_handle_t *)&watcher->poll, on_watcher_closed);
    else if (watcher)
        (void)uv_poll_start(&watcher->poll, events, on_ready);
    return 0;
}

static void on_timer(uv_timer_t *timer)
{
    advance(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

/* Never 0 ms: a timer that re-arms itself so keeps libuv 1.44 from polling. */
static int on_timeout_changed(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct http_client *client = context;
    if (timeout_ms < 0)
        (void)uv_timer_stop(&client->timer);
    else
        (void)uv_timer_start(&client->timer, on_timer, (uint64_t)timeout_ms + 1, 0);
    return 0;
}

struct http_client *http_client_open(uv_loop_t *loop)
{
    if (!libcurl)
        return NULL;
    struct http_client *client = memory_alloc(sizeof(*client));
    client->multi = libcurl->multi_init();
    if (!client->multi)
        abort();
    (void)uv_timer_init(loop, &client->timer);
    client->timer.data = client;
    uv_unref((uv_handle_t *)&client->timer);
    (void)libcurl->multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    (void)libcurl->multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    (void)libcurl->multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timeout_changed);
    (void)libcurl->multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    (void)libcurl->multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    return client;
}

/* On GnuTLS, libcurl takes authorities only from a file, and knows what it has verified by that
 * file's name. So each set keeps its descriptor for good, and no number comes round again. */
int http_client_trust_fd(struct http_client *client, const char *pem)
{
    for (const struct trust *trust = client->trusts; trust; trust = trust->next)
        if (strcmp(trust->pem, pem) == 0)
            return trust->fd;
    int fd = fd_sealed("authorities", pem, strlen(pem));
    if (fd < 0)
        return fd;
    struct trust *trust = memory_alloc(sizeof(*trust));
    *trust = (struct trust){client->trusts, memory_strdup(pem), fd};
    client->trusts = trust;
    return fd;
}
