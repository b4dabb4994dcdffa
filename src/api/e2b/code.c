/* The code interpreter's POST /execute. */
#include "callers.h"
#include "code_contexts.h"
#include "code_lines.h"
#include "hutch/api/stream.h"
#include "hutch/base/memory.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "replies.h"
#include "routes.h"

#include <string.h>

enum {
    /* A client gives the headers less time than the cell, which may wait long for its turn. Until
     * then, what goes wrong has a status of its own. */
    HEADERS_MS = 5000,
    /* Programs count on a Jupyter kernel's habit of sending a burst of prints as one text. */
    GATHER_MS = 200,
};

static const char *const channels[] = {"stdout", "stderr"};

static const struct field any_text = {NULL, FIELD_STRING};

static const struct field execute_fields[] = {
    {"code", FIELD_STRING, .required = true},
    {"context_id", FIELD_STRING},
    {"language", FIELD_STRING},
    {"env_vars", FIELD_MAP, .key = &any_text, .item = &any_text},
    {0},
};

struct execution {
    uv_timer_t timer; /* For the headers, and then for the gathered texts. */
    struct session *session;
    struct api_call *call;        /* Until the stream begins. */
    struct http_request *request; /* From then until the client has gone. */
    struct stream *stream;
    struct command *command; /* Until the result. */
    bool full;
    struct buffer texts[COUNT_OF(channels)];
    struct buffer displays;
    json_t *result;
    struct error err;

    /* Displays and the ending can be megabytes, so one batch at a time goes to the thread pool. */
    struct batch {
        bool is_out;
        bool is_last;
        struct buffer displays;
        struct buffer lines;
    } batch;
};

static void on_closed(uv_handle_t *timer)
{
    auto_free struct execution *execution = timer->data;
    json_decref(execution->result);
    session_release(execution->session);
}

static void go_on(const struct execution *execution)
{
    if (execution->command && !execution->full && !execution->batch.is_out)
        command_want_output(execution->command);
}

static void on_room(void *context)
{
    struct execution *execution = context;
    execution->full = false;
    go_on(execution);
}

static void on_gone(void *context)
{
    struct execution *execution = context;
    execution->request = NULL;
    if (execution->command)
        command_leave(execution->command, true);
}

static void on_hangup(struct api_call *call)
{
    on_gone(call->state);
}

static void open_stream(struct execution *execution)
{
    static const struct stream_events events = {on_room, on_gone,
                                                .ping = "{\"type\":\"keepalive\"}\n"};
    if (execution->stream)
        return;
    (void)uv_timer_stop(&execution->timer);
    execution->request = api_detach(take_ptr(&execution->call));
    execution->stream = stream_open(execution->timer.loop, execution->request, &events, execution);
}

static void on_headers_due(uv_timer_t *timer)
{
    open_stream(timer->data);
}

static void on_start(void *context, const char *process_id, uint32_t pid)
{
    (void)process_id;
    (void)pid;
    open_stream(context);
}

static void send_texts(uv_timer_t *timer)
{
    struct execution *execution = timer->data;
    struct buffer lines = {0};
    (void)uv_timer_stop(timer);
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        auto_buffer struct buffer text = buffer_take(&execution->texts[i]);
        if (text.size)
            code_lines_text(&lines, channels[i], text.data, text.size);
    }
    if (lines.size)
        execution->full = !stream_write(execution->stream, &lines);
}

static bool on_output(void *context, const char *channel, json_t *data, uint64_t dropped_bytes)
{
    (void)dropped_bytes;
    struct execution *execution = context;
    struct buffer *text = &execution->texts[strcmp(channel, channels[0]) != 0];
    buffer_append(text, json_string_value(data), json_string_length(data));
    json_decref(data);
    if (text->size >= WORK_INLINE_BYTES)
        send_texts(&execution->timer);
    else if (!uv_is_active((uv_handle_t *)&execution->timer))
        (void)uv_timer_start(&execution->timer, send_texts, GATHER_MS, 0);
    return !execution->full;
}

static void format_batch(void *context)
{
    struct execution *execution = context;
    struct batch *batch = &execution->batch;
    code_lines_displays(&batch->lines, &batch->displays);
    buffer_free(&batch->displays);
    if (batch->is_last)
        code_lines_ending(&batch->lines, execution->result, &execution->err);
}

static void send_batch(struct execution *execution);

static void on_batch_formatted(void *context)
{
    struct execution *execution = context;
    struct batch *batch = &execution->batch;
    struct error gone;
    if (!batch->is_last) {
        batch->is_out = false;
        if (batch->lines.size)
            execution->full = !stream_write(execution->stream, &batch->lines);
        go_on(execution);
        send_batch(execution);
        return;
    }
    /* A broken connection is what makes the clients ask whether the sandbox is still there. */
    if (execution->request && !fields_boolean(execution->result, "ok", false) &&
        session_check_alive(execution->session, &gone) < 0)
        http_abort(execution->request);
    stream_end(execution->stream, &batch->lines);
    uv_close((uv_handle_t *)&execution->timer, on_closed);
}

static void send_batch(struct execution *execution)
{
    struct batch *batch = &execution->batch;
    if (batch->is_out || (execution->command && !execution->displays.size))
        return;
    send_texts(&execution->timer);
    *batch = (struct batch){true, !execution->command, buffer_take(&execution->displays)};
    work_sized(execution->timer.loop,
               batch->displays.size + text_weigh(execution->result, WORK_INLINE_BYTES),
               format_batch, on_batch_formatted, execution);
}

static bool on_display(void *context, const char *bundle, size_t size)
{
    struct execution *execution = context;
    buffer_append(&execution->displays, bundle, size);
    buffer_append_text(&execution->displays, "\n");
    send_batch(execution);
    return !execution->full && !execution->batch.is_out;
}

static void on_result(void *context, json_t *result, const struct error *err)
{
    struct execution *execution = context;
    execution->command = NULL;
    if (err && !execution->stream) {
        api_reply_error(execution->call, err);
        uv_close((uv_handle_t *)&execution->timer, on_closed);
        return;
    }
    execution->result = result;
    if (err)
        execution->err = *err;
    open_stream(execution);
    send_batch(execution);
}

static int translate(const struct api_call *call, json_t **cell, struct error *err)
{
    const char *id = fields_string(call->body, "context_id", "");
    const char *language = fields_string(call->body, "language", "");
    if (*id && *language)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "only one of \"context_id\" and \"language\" can be given");
    bool is_python = false;
    int rc = *id ? e2b_find_context(call->session, id, &is_python, err)
                 : e2b_choose_language(language, &language, err);
    if (rc < 0)
        return rc;
    /* E2B's Python gives lists, tables and figures as data too. */
    json_t *env = is_python || strcmp(language, "python") == 0
                      ? json_pack("{ss}", "HUTCH_DATA_FORMS", "1")
                      : json_object();
    (void)json_object_update(env, fields_get(call->body, "env_vars"));
    *cell = json_pack("{sO ss so si sb}", "code", fields_get(call->body, "code"),
                      *id ? "context" : "language", *id ? id : language, "env", env, "timeout_ms",
                      0, "stream", true);
    return fields_check(code_fields, *cell, err);
}

static void execute(struct api_call *call)
{
    static const struct command_events events = {on_start, on_output, on_display, on_result};
    struct execution *execution = memory_alloc(sizeof(*execution));
    execution->call = call;
    execution->session = session_hold(call->session);
    (void)uv_timer_init(call->loop, &execution->timer);
    execution->timer.data = execution;
    (void)uv_timer_start(&execution->timer, on_headers_due, HEADERS_MS, 0);
    call->state = execution;
    call->on_hangup = on_hangup;

    json_auto_t *cell = NULL;
    struct error err;
    if (translate(call, &cell, &err) < 0 ||
        command_start(call->session,
                      &(struct command_request){cell, call->body_size_bytes, .actor = &call->actor},
                      &events, execution, &execution->command, &err) < 0)
        on_result(execution, NULL, &err);
}

static const struct api_route routes[] = {
    {"POST", "/execute", execute, NULL, execute_fields, .access = ACCESS_WORK},
    {0},
};

static const struct api_route *const tables[] = {routes, NULL};

const struct api_front e2b_code_front = {tables, "", e2b_admit_access_token, e2b_find_sandbox,
                                         e2b_reply_sandbox_error};
