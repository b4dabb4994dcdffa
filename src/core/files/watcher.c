#include "hutch/core/watcher.h"

#include "../sessions/record.h"
#include "watch.h"

#include "hutch/base/memory.h"
#include "hutch/data/text.h"

#include <errno.h>
#include <string.h>

enum {
    MAX_REPLY_BYTES = 2 * 1024 * 1024,
    /* A session can stop its worker, or change files faster than that reports them. */
    MAX_POLL_MS = 2000,
    /* With none, libuv would run the timer again before it serves anyone else. */
    PAUSE_MS = 1,
};

struct watcher {
    struct watcher *next;
    struct session *session;
    char id[ID_SIZE];
    struct files_watch *watch; /* NULL once it is over. */
    bool has_failed;
    struct error failure;
    unsigned open_questions; /* "caught_up" events that are yet to be read. */
    uv_timer_t timer;

    struct json_callback waiting; /* The creation or a poll, or all zeroes. */
    json_t *events;               /* Set during a poll. */
    size_t events_bytes;
    uint64_t deadline_ms;
};

static void answer(struct watcher *watcher, json_t *reply, const struct error *err)
{
    struct json_callback callback = watcher->waiting;
    watcher->waiting = (struct json_callback){0};
    (void)uv_timer_stop(&watcher->timer);
    callback.on_done(callback.context, reply, err);
}

static void end_poll(struct watcher *watcher)
{
    json_auto_t *events = take_ptr(&watcher->events);
    if (events && watcher->has_failed && !json_array_size(events))
        answer(watcher, NULL, &watcher->failure);
    else if (events)
        answer(watcher, take_ptr(&events), NULL);
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

/* `err` is for a creation that still waits. */
static void drop(struct watcher *watcher, const struct error *err)
{
    struct watcher **link = &watcher->session->watchers;
    while (*link != watcher)
        link = &(*link)->next;
    *link = watcher->next;
    end_poll(watcher);
    if (watcher->waiting.on_done)
        answer(watcher, NULL, err);
    files_watch_close(watcher->watch);
    uv_close((uv_handle_t *)&watcher->timer, on_closed);
}

static void keep(struct watcher *watcher, const json_t *batch)
{
    for (size_t i = 0; i < json_array_size(batch); i++) {
        json_t *event = json_array_get(batch, i);
        if (strcmp(fields_string(event, "type", ""), "caught_up") == 0) {
            watcher->open_questions -= watcher->open_questions > 0;
            continue;
        }
        watcher->events_bytes += text_weigh(event, MAX_REPLY_BYTES);
        (void)json_array_append(watcher->events, event);
    }
}

static void gather(void *context);

static void on_timer(uv_timer_t *timer)
{
    gather(timer->data);
}

/* One batch in each turn of the loop. */
static void gather(void *context)
{
    struct watcher *watcher = context;
    if (!watcher->events)
        return;
    json_auto_t *batch = NULL;
    int rc = files_watch_read(watcher->watch, &batch, &watcher->failure);
    keep(watcher, batch);
    if (rc <= 0 && rc != -EAGAIN) {
        watcher->has_failed = rc < 0;
        files_watch_close(take_ptr(&watcher->watch));
    }
    uint64_t now_ms = uv_now(watcher->timer.loop);
    if (!watcher->watch || !watcher->open_questions || watcher->events_bytes >= MAX_REPLY_BYTES ||
        now_ms >= watcher->deadline_ms)
        end_poll(watcher);
    else
        (void)uv_timer_start(&watcher->timer, on_timer,
                             rc > 0 ? PAUSE_MS : watcher->deadline_ms - now_ms, 0);
}

static void on_ready(void *context, uint64_t size_bytes)
{
    (void)size_bytes;
    struct watcher *watcher = context;
    answer(watcher, json_pack("{ss}", "id", watcher->id), NULL);
}

static void on_refused(void *context, json_t *result, const struct error *err)
{
    (void)result;
    drop(context, err);
}

int watcher_create(struct session *session, const json_t *request, struct json_callback callback,
                   struct error *err)
{
    static const struct files_transfer_events events = {on_ready, gather, on_refused};
    size_t count = 0;
    for (const struct watcher *other = session->watchers; other; other = other->next)
        count++;
    if (count >= WATCHER_MAX_IN_A_SESSION)
        return error_hint(err,
                          error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                       "a session has at most %d watchers that are polled",
                                       WATCHER_MAX_IN_A_SESSION),
                          "Stop one first.");
    auto_free struct watcher *watcher = memory_alloc(sizeof(*watcher));
    *watcher = (struct watcher){session->watchers, session, .waiting = callback};
    int rc = files_watch_start(session, request, &events, watcher, &watcher->watch, err);
    if (rc < 0)
        return rc;
    id_make(watcher->id, "watcher");
    (void)uv_timer_init(session_loop(session), &watcher->timer);
    watcher->timer.data = watcher;
    session->watchers = take_ptr(&watcher);
    return 0;
}

static struct watcher *find(const struct session *session, const char *id, struct error *err)
{
    for (struct watcher *watcher = session->watchers; watcher; watcher = watcher->next)
        if (strcmp(watcher->id, id) == 0)
            return watcher;
    (void)error_refuse(err, ERROR_NOT_FOUND, "there is no watcher \"%s\"", id);
    return NULL;
}

int watcher_poll(struct session *session, const char *id, struct json_callback callback,
                 struct error *err)
{
    /* One question may be left from a poll that ended early. More would only queue up. */
    enum { MAX_OPEN_QUESTIONS = 2 };
    struct watcher *watcher = find(session, id, err);
    if (!watcher)
        return -ENOENT;
    end_poll(watcher);
    watcher->waiting = callback;
    watcher->events = json_array();
    watcher->events_bytes = 0;
    watcher->deadline_ms = uv_now(watcher->timer.loop) + MAX_POLL_MS;
    if (!watcher->watch) {
        end_poll(watcher);
        return 0;
    }
    if (watcher->open_questions < MAX_OPEN_QUESTIONS) {
        watcher->open_questions++;
        files_watch_ask(watcher->watch);
    }
    gather(watcher);
    return 0;
}

int watcher_remove(struct session *session, const char *id, struct error *err)
{
    struct watcher *watcher = find(session, id, err);
    if (!watcher)
        return -ENOENT;
    drop(watcher, NULL);
    return 0;
}

void watchers_end(struct session *session)
{
    struct error err;
    (void)session_check_alive(session, &err);
    while (session->watchers)
        drop(session->watchers, &err);
}
