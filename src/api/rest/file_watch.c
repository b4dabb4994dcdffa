#include "file_watch.h"

#include "file_transfers.h"
#include "hutch/api/stream.h"

#include "hutch/base/memory.h"
#include "hutch/core/files.h"
#include "hutch/data/text.h"

#include <errno.h>

struct watcher {
    struct api_call *call; /* Until the stream begins. */
    struct stream *stream;
    struct files_watch *watch;
};

/* Returns the call, if it is still to be answered. */
static struct api_call *watcher_free(struct watcher *watcher)
{
    struct api_call *call = watcher->call;
    files_watch_close(watcher->watch);
    free(watcher);
    return call;
}

static void end_stream(struct watcher *watcher, const struct error *err)
{
    struct buffer line = {0};
    stream_format(&line, err ? "error" : "result", err ? api_describe_error(err) : json_object());
    stream_end(watcher->stream, &line);
    (void)watcher_free(watcher);
}

/* One batch at a time: the next is read when the client has taken this one. */
static void relay(void *context)
{
    struct watcher *watcher = context;
    struct error err;
    json_auto_t *events = NULL;
    int rc = files_watch_read(watcher->watch, &events, &err);
    if (rc > 0) {
        struct buffer lines = {0};
        for (size_t i = 0; i < json_array_size(events); i++)
            text_dump(json_array_get(events, i), &lines);
        (void)stream_write(watcher->stream, &lines);
    } else if (rc != -EAGAIN) {
        end_stream(watcher, rc < 0 ? &err : NULL);
    }
}

static void on_gone(void *context)
{
    end_stream(context, NULL);
}

static void on_ready(void *context, uint64_t size_bytes)
{
    static const struct stream_events events = {relay, on_gone};
    (void)size_bytes;
    struct watcher *watcher = context;
    uv_loop_t *loop = watcher->call->loop;
    watcher->stream = stream_open(loop, api_detach(take_ptr(&watcher->call)), &events, watcher);
    relay(watcher);
}

static void on_refused(void *context, json_t *result, const struct error *err)
{
    (void)result;
    api_reply_error(watcher_free(context), err);
}

static void on_hangup(struct api_call *call)
{
    api_abandon(watcher_free(call->state));
}

void rest_file_watch(struct api_call *call)
{
    static const struct files_transfer_events events = {on_ready, relay, on_refused};
    struct error err;
    struct watcher *watcher = memory_alloc(sizeof(*watcher));
    watcher->call = call;
    call->state = watcher;
    call->on_hangup = on_hangup;
    if (files_watch_start(call->session, call->query, &events, watcher, &watcher->watch, &err) < 0)
        on_refused(watcher, NULL, &err);
}
