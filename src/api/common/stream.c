#include "hutch/api/stream.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/data/text.h"

#include <errno.h>
#include <string.h>

enum { PING_MS = 15000, HIGH_WATER_BYTES = 128 * 1024 };

struct stream {
    uv_timer_t ping;
    struct http_request *request;       /* NULL once it is over. */
    const struct stream_events *events; /* NULL once the last line is written. */
    void *context;
    struct buffer lines;
    size_t sent_bytes;
};

void stream_format(struct buffer *lines, const char *type, json_t *fields)
{
    json_auto_t *line = json_pack("{ss}", "type", type);
    (void)json_object_update_new(line, fields);
    text_dump(line, lines);
}

bool stream_write(struct stream *stream, struct buffer *lines)
{
    auto_buffer struct buffer taken = buffer_take(lines);
    if (!stream->request)
        return true;
    if (stream->lines.size) {
        buffer_consume(&stream->lines, stream->sent_bytes);
        buffer_append(&stream->lines, taken.data, taken.size);
    } else {
        stream->lines = buffer_take(&taken);
    }
    stream->sent_bytes = 0;
    http_wake(stream->request);
    return stream->lines.size < HIGH_WATER_BYTES;
}

static void on_ping(uv_timer_t *timer)
{
    struct stream *stream = timer->data;
    struct buffer line = {0};
    if (stream->lines.size)
        return;
    if (stream->events->ping_size)
        buffer_append(&line, stream->events->ping, stream->events->ping_size);
    else if (stream->events->ping)
        buffer_append_text(&line, stream->events->ping);
    else
        stream_format(&line, "ping", json_object());
    (void)stream_write(stream, &line);
}

static ssize_t on_read(void *context, char *space, size_t size)
{
    struct stream *stream = context;
    if (!stream->lines.size)
        return stream->events ? -EAGAIN : 0;
    size = number_min(size, stream->lines.size - stream->sent_bytes);
    memcpy(space, stream->lines.data + stream->sent_bytes, size);
    stream->sent_bytes += size;
    if (stream->sent_bytes == stream->lines.size) {
        buffer_free(&stream->lines);
        if (stream->events)
            stream->events->on_room(stream->context);
    }
    return (ssize_t)size;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void on_done(void *context)
{
    struct stream *stream = context;
    stream->request = NULL;
    buffer_free(&stream->lines);
    (void)uv_timer_stop(&stream->ping);
    if (stream->events)
        stream->events->on_gone(stream->context);
    else
        uv_close((uv_handle_t *)&stream->ping, on_closed);
}

struct stream *stream_open(uv_loop_t *loop, struct http_request *request,
                           const struct stream_events *events, void *context)
{
    static const struct http_source source = {on_read, on_done};
    struct stream *stream = memory_alloc(sizeof(*stream));
    stream->request = request;
    stream->events = events;
    stream->context = context;
    (void)uv_timer_init(loop, &stream->ping);
    stream->ping.data = stream;
    (void)uv_timer_start(&stream->ping, on_ping, PING_MS, PING_MS);
    http_respond_stream(request, 200,
                        events->media_type ? events->media_type : "application/x-ndjson", -1,
                        &source, stream);
    return stream;
}

void stream_ping_every(struct stream *stream, uint64_t interval_ms)
{
    if (interval_ms && interval_ms < PING_MS)
        (void)uv_timer_start(&stream->ping, on_ping, interval_ms, interval_ms);
}

void stream_end(struct stream *stream, struct buffer *line)
{
    (void)stream_write(stream, line);
    (void)uv_timer_stop(&stream->ping);
    stream->events = NULL;
    if (!stream->request)
        uv_close((uv_handle_t *)&stream->ping, on_closed);
}
