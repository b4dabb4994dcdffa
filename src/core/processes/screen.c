/* A terminal's screen. Its output is hostile, so the loop only carries it from init to a worker,
 * which plays it inside the session. The query's `bytes` collect the worker's answer. */
#include "../commands/chunk.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/worker.h"
#include "hutch/data/text.h"
#include "hutch/wire/worker.h"
#include "query.h"

#include <errno.h>

enum { PLAYED_BYTES = 1024 * 1024, MAX_SCREEN_BYTES = 4 * 1024 * 1024, TIMEOUT_MS = 60000 };

struct screen {
    struct terminal_size size;
    uint64_t end_offset;
    struct buffer output;
    struct worker *worker;
};

static void finish(struct process_query *query, json_t *reply, const struct error *err)
{
    auto_free struct screen *screen = query->state;
    worker_close(screen->worker);
    buffer_free(&screen->output);
    query_finish(query, reply, err);
}

static json_t *describe(const struct process_query *query)
{
    const struct screen *screen = query->state;
    struct wire_reader fields = {.at = query->bytes.data, .left = query->bytes.size};
    json_int_t row = wire_get_u32(&fields);
    json_int_t col = wire_get_u32(&fields);
    json_auto_t *lines = json_array();
    for (uint32_t i = 0; i < screen->size.rows; i++) {
        size_t size = 0;
        const char *line = wire_get_bytes(&fields, &size);
        (void)json_array_append_new(lines, text_encode(line, size, TEXT_UTF8));
    }
    return fields.failed
               ? NULL
               : json_pack("{sO s{sI sI}}", "lines", lines, "cursor", "row", row, "col", col);
}

static void on_message(void *context, struct wire_reader *message)
{
    struct process_query *query = context;
    struct error err;
    size_t size = 0;
    if (message->type == WORKER_RESULT && query->bytes.size < MAX_SCREEN_BYTES) {
        const char *bytes = wire_get_bytes(message, &size);
        buffer_append(&query->bytes, bytes, size);
        return;
    }
    json_t *reply = message->type == WIRE_OK ? describe(query) : NULL;
    if (message->type == WIRE_ERROR)
        (void)wire_get_error(message, &err);
    else if (!reply)
        (void)error_set(&err, -EBADMSG, "read the rendered screen");
    finish(query, reply, reply ? NULL : &err);
}

static void on_lost(void *context, const struct error *err)
{
    finish(context, NULL, err);
}

static void on_cancel(struct process_query *query)
{
    struct error err;
    (void)error_set(&err, -ECANCELED, "render the screen");
    finish(query, NULL, &err);
}

static void render(struct process_query *query)
{
    static const struct worker_events events = {on_message, on_lost};
    struct screen *screen = query->state;
    struct worker_options options = {.stdin_fd = -1, .stdout_fd = -1, .timeout_ms = TIMEOUT_MS};
    struct error err;
    if (worker_start(query->session, &options, &events, query, &screen->worker, &err) < 0) {
        finish(query, NULL, &err);
        return;
    }
    query->on_cancel = on_cancel;
    struct buffer message = {0};
    wire_begin(&message, WORKER_SCREEN, 0);
    wire_put_u32(&message, 0);
    wire_put_string(&message, session_workdir(query->session));
    init_put_size(&message, screen->size);
    worker_send(screen->worker, &message);
    for (size_t at = 0; at < screen->output.size; at += WIRE_MAX_DATA_BYTES) {
        wire_begin(&message, WORKER_RESULT, 0);
        wire_put_bytes(&message, screen->output.data + at,
                       number_min(screen->output.size - at, WIRE_MAX_DATA_BYTES));
        worker_send(screen->worker, &message);
    }
    wire_begin(&message, WORKER_COMMIT, 0);
    worker_send(screen->worker, &message);
}

static void fetch(struct process_query *query);

static void on_chunk(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    struct screen *screen = query->state;
    query->call = NULL;
    if (err) {
        finish(query, NULL, err);
        return;
    }
    struct chunk chunk = chunk_get(answer, query->offset);
    buffer_append(&screen->output, chunk.data, chunk.size);
    query->offset = chunk.size ? chunk.offset + chunk.size : screen->end_offset;
    fetch(query);
}

static void fetch(struct process_query *query)
{
    const struct screen *screen = query->state;
    struct read_request request = {query->id, CHANNEL_STDOUT, query->offset, WIRE_MAX_DATA_BYTES};
    if (query->offset < screen->end_offset)
        query->call = chunk_ask(&query->session->guest, &request, on_chunk, query);
    else
        render(query);
}

static void on_report(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    struct process_report report = err ? (struct process_report){0} : init_get_report(answer);
    struct error failure;
    query->call = NULL;
    if (!report.terminal.rows || answer->failed) {
        (void)error_refuse(&failure, ERROR_CONFLICT, "process %s has no terminal", query->id);
        query_finish(query, NULL, err ? err : &failure);
        return;
    }
    struct screen *screen = memory_alloc(sizeof(*screen));
    *screen = (struct screen){report.terminal, report.output[CHANNEL_STDOUT].total_bytes};
    query->state = screen;
    query->offset = screen->end_offset - number_min(screen->end_offset, PLAYED_BYTES);
    fetch(query);
}

static void ask(struct process_query *query)
{
    query_ask_report(query, 0, on_report);
}

struct process_query *process_screen(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    return query_start(session, id, fields, ask, callback);
}
