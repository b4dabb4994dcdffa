/* Each call is a run of messages, taken one at a time: a process is found if one is selected, and
 * is then given the bytes piece by piece. So a process that does not read holds the client back. */
#include "process_input.h"

#include "callers.h"
#include "connect.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/core.h"
#include "hutch/core/task.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"

#include <errno.h>

const struct field e2b_selection_fields[] = {
    {"process", FIELD_OBJECT, .required = true, .members = task_selector_fields},
    {0},
};

static const struct field channel_fields[] = {
    {"stdin", FIELD_STRING},
    {"pty", FIELD_STRING},
    {0},
};

static const struct field data_fields[] = {
    {"input", FIELD_OBJECT, .required = true, .members = channel_fields},
    {0},
};

const struct field e2b_send_input_fields[] = {
    {"", FIELD_INCLUDE, .members = e2b_selection_fields},
    {"", FIELD_INCLUDE, .members = data_fields},
    {0},
};

static const struct field event_fields[] = {
    {"start", FIELD_OBJECT, .members = e2b_selection_fields},
    {"data", FIELD_OBJECT, .members = data_fields},
    {"keepalive", FIELD_OBJECT},
    {0},
};

enum kind { KIND_SEND, KIND_CLOSE, KIND_STREAM };

struct typist {
    uv_timer_t patience; /* For a piece. HTTP's own limit ends once the body has been read. */
    uint64_t patience_ms;
    bool is_overdue;
    struct api_call *call;
    enum kind kind;
    bool busy; /* With a message. */
    bool body_ended;
    struct buffer frame;
    struct process_query *query;
    json_t *record; /* Of the process. */

    /* What the message asks for. */
    json_t *selector;
    enum { TO_NOTHING, TO_STDIN, TO_PTY } target;
    struct buffer bytes;
    size_t sent_bytes;
    int rc;
    struct error err;
};

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void finish(struct typist *typist, const struct error *err)
{
    struct buffer frames = {0};
    if (err) {
        api_reply_error(typist->call, err);
    } else if (typist->kind == KIND_STREAM) {
        connect_format(&frames, json_object());
        connect_format_end(&frames, NULL);
        http_respond(api_detach(typist->call), 200, CONNECT_STREAM_TYPE, &frames);
    } else {
        api_reply(typist->call, 200, json_object());
    }
    json_decref(typist->record);
    json_decref(typist->selector);
    buffer_free(&typist->frame);
    buffer_free(&typist->bytes);
    uv_close((uv_handle_t *)&typist->patience, on_closed);
}

static void end_body(struct typist *typist)
{
    struct error err;
    bool is_cut = typist->frame.size &&
                  error_refuse(&err, ERROR_INVALID_ARGUMENT, "the last message is not whole") < 0;
    finish(typist, is_cut ? &err : NULL);
}

static void advance(void *context);

static void on_found(void *context, json_t *record, const struct error *err)
{
    struct typist *typist = context;
    typist->query = NULL;
    json_decref(typist->record);
    typist->record = record;
    if (err)
        finish(typist, err);
    else
        advance(typist);
}

static void on_taken(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    struct typist *typist = context;
    typist->query = NULL;
    (void)uv_timer_stop(&typist->patience);
    if (!err) {
        advance(typist);
    } else if (typist->is_overdue) {
        finish(typist, err);
    } else if (err->code == ERROR_CONFLICT && typist->kind == KIND_CLOSE) {
        finish(typist, NULL);
    } else {
        struct error told = *err;
        if (told.code == ERROR_CONFLICT)
            (void)error_hint(&told, 0, "It must be running, and have been started with stdin on.");
        finish(typist, &told);
    }
}

static int check_target(const struct typist *typist, struct error *err)
{
    bool has_terminal = fields_get(typist->record, "terminal");
    if (!typist->record)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "\"start\" must come before \"data\"");
    if (has_terminal && typist->kind == KIND_CLOSE)
        return error_refuse(err, ERROR_CONFLICT, "a PTY cannot be closed: send it Ctrl-D (0x04)");
    if (has_terminal && typist->target == TO_STDIN)
        return error_refuse(err, ERROR_CONFLICT, "the process has a PTY: send its input to that");
    if (!has_terminal && typist->target == TO_PTY)
        return error_refuse(err, ERROR_CONFLICT, "the process has no PTY: send its input to stdin");
    return 0;
}

static void on_overdue(uv_timer_t *timer)
{
    struct typist *typist = timer->data;
    typist->is_overdue = true;
    process_query_cancel(typist->query);
}

static void send_piece(struct typist *typist)
{
    typist->is_overdue = false;
    (void)uv_timer_start(&typist->patience, on_overdue, typist->patience_ms, 0);
    size_t size = number_min(typist->bytes.size - typist->sent_bytes, PROCESS_INPUT_BYTES);
    typist->query =
        process_input(typist->call->session, fields_string(typist->record, "id", ""),
                      buffer_text(&typist->bytes) + typist->sent_bytes, size,
                      typist->kind == KIND_CLOSE, (struct json_callback){on_taken, typist});
    typist->sent_bytes += size;
    if (typist->sent_bytes < typist->bytes.size)
        return;
    buffer_free(&typist->bytes);
    typist->sent_bytes = 0;
    typist->target = TO_NOTHING;
}

static void advance(void *context)
{
    struct typist *typist = context;
    struct api_call *call = typist->call;
    if (typist->rc == 0 && call->hung_up)
        typist->rc = error_set(&typist->err, -ECANCELED, "send the input");
    if (typist->rc == 0 && (typist->selector || typist->target != TO_NOTHING))
        typist->rc = e2b_check_reachable(call->session, &typist->err);
    if (typist->rc == 0 && !typist->selector && typist->target != TO_NOTHING)
        typist->rc = check_target(typist, &typist->err);
    if (typist->rc < 0) {
        finish(typist, &typist->err);
    } else if (typist->selector) {
        json_auto_t *selector = take_ptr(&typist->selector);
        typist->query =
            task_find(call->session, selector, (struct json_callback){on_found, typist});
    } else if (typist->target != TO_NOTHING) {
        send_piece(typist);
    } else if (typist->body_ended) {
        end_body(typist);
    } else {
        typist->busy = false;
        http_wake(call->http);
    }
}

/* These three may run on the thread pool. */
static int decode(struct typist *typist, const json_t *input)
{
    const json_t *to_stdin = fields_get(input, "stdin");
    const json_t *to_pty = fields_get(input, "pty");
    if (!to_stdin == !to_pty)
        return error_refuse(&typist->err, ERROR_INVALID_ARGUMENT,
                            "\"input\" must have exactly one of \"stdin\" and \"pty\"");
    typist->target = to_pty ? TO_PTY : TO_STDIN;
    return text_decode(to_pty ? to_pty : to_stdin, TEXT_BASE64, "input", &typist->bytes,
                       &typist->err);
}

static void read_request(void *context)
{
    struct typist *typist = context;
    typist->rc = decode(typist, fields_get(typist->call->body, "input"));
}

static void read_frame(void *context)
{
    enum { MAX_VALUES = 16 };
    struct typist *typist = context;
    auto_buffer struct buffer frame = buffer_take(&typist->frame);
    const char *text = frame.data + CONNECT_PREFIX_BYTES;
    size_t size = frame.size - CONNECT_PREFIX_BYTES;
    json_auto_t *event =
        text_count_values(text, size) > MAX_VALUES ? NULL : json_loadb(text, size, 0, NULL);
    if (frame.data[0])
        typist->rc =
            error_refuse(&typist->err, ERROR_UNSUPPORTED, "a message cannot be compressed");
    else if (json_object_size(event) != 1)
        typist->rc = error_refuse(
            &typist->err, ERROR_INVALID_ARGUMENT,
            "a message must be a JSON object with one of \"start\", \"data\" and \"keepalive\"");
    else
        typist->rc = fields_check(event_fields, event, &typist->err);
    if (typist->rc < 0)
        return;
    typist->selector = json_incref(fields_get(fields_get(event, "start"), "process"));
    if (fields_get(event, "data"))
        typist->rc = decode(typist, fields_get(fields_get(event, "data"), "input"));
}

static size_t on_data(void *context, const char *data, size_t size)
{
    struct typist *typist = context;
    struct error err;
    size_t taken = 0;
    if (typist->busy)
        return 0;
    int rc = connect_gather(&typist->frame, data, size, &taken, &err);
    if (rc < 0) {
        finish(typist, &err);
    } else if (rc) {
        typist->busy = true;
        work_sized(typist->call->loop, typist->frame.size, read_frame, advance, typist);
    }
    return taken;
}

static void on_body_end(void *context)
{
    struct typist *typist = context;
    typist->body_ended = true;
    if (!typist->busy)
        end_body(typist);
}

static void on_hangup(struct api_call *call)
{
    struct typist *typist = call->state;
    if (typist->query)
        process_query_cancel(typist->query);
    else if (!typist->busy)
        advance(typist);
}

/* NULL if it has refused the call. */
static struct typist *new_typist(struct api_call *call, enum kind kind)
{
    enum { MAX_PATIENCE_MS = HTTP_IDLE_TIMEOUT_S * 1000 };
    uint64_t timeout_ms = 0;
    struct error err;
    if (connect_check_codec(call, &err) < 0 || connect_timeout_ms(call, &timeout_ms, &err) < 0) {
        api_reply_error(call, &err);
        return NULL;
    }
    struct typist *typist = memory_alloc(sizeof(*typist));
    (void)uv_timer_init(call->loop, &typist->patience);
    typist->patience.data = typist;
    typist->patience_ms = timeout_ms ? number_min(timeout_ms, MAX_PATIENCE_MS) : MAX_PATIENCE_MS;
    typist->call = call;
    typist->kind = kind;
    typist->busy = typist->body_ended = kind != KIND_STREAM;
    typist->selector = json_incref(fields_get(call->body, "process"));
    call->state = typist;
    call->on_hangup = on_hangup;
    return typist;
}

void e2b_send_input(struct api_call *call)
{
    struct typist *typist = new_typist(call, KIND_SEND);
    if (typist)
        work_sized(call->loop, call->body_size_bytes, read_request, advance, typist);
}

void e2b_close_stdin(struct api_call *call)
{
    struct typist *typist = new_typist(call, KIND_CLOSE);
    if (!typist)
        return;
    typist->target = TO_STDIN;
    advance(typist);
}

void e2b_stream_input(struct api_call *call)
{
    static const struct http_sink sink = {on_data, on_body_end};
    struct typist *typist = new_typist(call, KIND_STREAM);
    if (typist)
        http_receive(call->http, &sink, typist);
}
