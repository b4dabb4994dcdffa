#include "attach.h"

#include "hutch/api/stream.h"
#include "hutch/base/base64.h"
#include "hutch/base/list.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/process.h"
#include "hutch/http/websocket.h"

#include <string.h>

enum { MAX_TEXT_BYTES = 4096, MAX_WAITING_ORDERS = 64 };

const struct field attach_fields[] = {
    {"offset", FIELD_INTEGER, .min = 0, .max = PROCESS_MAX_OFFSET},
    {"stderr_offset", FIELD_INTEGER, .min = 0, .max = PROCESS_MAX_OFFSET},
    {"resume", FIELD_BOOLEAN},
    {0},
};

enum order_type { ORDER_RESIZE, ORDER_SIGNAL, ORDER_EOF, ORDER_BYTES };

static const char *const order_names[] = {"resize", "signal", "eof", NULL};

/* What the client has sent. Orders are carried out one at a time, so they keep their order. */
struct order {
    struct list link;
    enum order_type type;
    json_t *fields;
    struct buffer bytes;
};

struct reader {
    struct attachment *attachment;
    const char *channel;
    json_int_t offset;
    struct process_query *query;
    bool closed;
};

struct attachment {
    struct api_call *call; /* Until the process is found. */
    struct session *session;
    char *id;
    struct websocket *socket; /* NULL once it is over. */
    bool full;
    bool view_only;
    bool may_resume;
    struct reader readers[2];
    struct list orders;
    size_t order_count;
    struct process_query *order_query;
    uv_timer_t order_deadline;
    struct process_query *record_query;
};

static void advance(struct attachment *attachment);

static void send_event(struct attachment *attachment, const char *type, json_t *fields)
{
    auto_buffer struct buffer line = {0};
    stream_format(&line, type, fields);
    if (attachment->socket)
        attachment->full = !websocket_send(attachment->socket, false, line.data, line.size - 1);
}

static void hang_up(struct attachment *attachment)
{
    struct process_query *const queries[] = {
        attachment->readers[0].query, attachment->readers[1].query, attachment->record_query};
    if (!attachment->socket)
        return;
    websocket_close(take_ptr(&attachment->socket));
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (queries[i])
            process_query_cancel(queries[i]);
}

static void on_record(void *context, json_t *record, const struct error *err)
{
    struct attachment *attachment = context;
    attachment->record_query = NULL;
    send_event(attachment, err ? "error" : "result", err ? api_describe_error(err) : record);
    hang_up(attachment);
    advance(attachment);
}

static void send_page(struct reader *reader, const json_t *page)
{
    struct attachment *attachment = reader->attachment;
    json_t *data = json_object_get(page, "data");
    json_int_t dropped = fields_integer(page, "dropped_bytes", 0);
    auto_buffer struct buffer bytes = {0};
    if (dropped)
        send_event(attachment, "dropped",
                   json_pack("{ss sI}", "channel", reader->channel, "dropped_bytes", dropped));
    reader->offset = fields_integer(page, "next_offset", 0);
    reader->closed = fields_boolean(page, "closed", false);
    if (!json_string_length(data) || !attachment->socket)
        return;
    if (reader != attachment->readers)
        send_event(attachment, "stderr",
                   json_pack("{sO sI}", "data", data, "next_offset", reader->offset));
    else if (base64_decode(&bytes, json_string_value(data), json_string_length(data)) == 0)
        attachment->full = !websocket_send(attachment->socket, true, bytes.data, bytes.size);
}

static void on_page(void *context, json_t *page, const struct error *err)
{
    struct reader *reader = context;
    struct attachment *attachment = reader->attachment;
    reader->query = NULL;
    if (err) {
        send_event(attachment, "error", api_describe_error(err));
        hang_up(attachment);
    } else {
        send_page(reader, page);
    }
    json_decref(page);
    advance(attachment);
}

static void read_more(struct reader *reader)
{
    struct attachment *attachment = reader->attachment;
    json_auto_t *fields = json_pack("{ss sI si ss}", "channel", reader->channel, "offset",
                                    reader->offset, "wait_ms", PROCESS_MAX_WAIT_MS, "encoding",
                                    reader == attachment->readers ? "base64" : "utf8");
    reader->query = process_output(attachment->session, attachment->id, fields,
                                   (struct json_callback){on_page, reader});
}

static void drop_order(struct attachment *attachment)
{
    auto_free struct order *order =
        container_of(list_shift(&attachment->orders), struct order, link);
    attachment->order_count--;
    json_decref(order->fields);
    buffer_free(&order->bytes);
}

static void on_order_done(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    struct attachment *attachment = context;
    attachment->order_query = NULL;
    (void)uv_timer_stop(&attachment->order_deadline);
    while (err && !attachment->socket && attachment->order_count)
        drop_order(attachment);
    if (err)
        send_event(attachment, "refused", api_describe_error(err));
    advance(attachment);
}

static void on_order_overdue(uv_timer_t *timer)
{
    process_query_cancel(container_of(timer, struct attachment, order_deadline)->order_query);
}

static void carry_out(struct attachment *attachment)
{
    (void)uv_timer_start(&attachment->order_deadline, on_order_overdue,
                         (uint64_t)HTTP_IDLE_TIMEOUT_S * 1000, 0);
    struct order *order = container_of(attachment->orders.next, struct order, link);
    struct json_callback callback = {on_order_done, attachment};
    size_t size = number_min(order->bytes.size, PROCESS_INPUT_BYTES);
    if (order->type == ORDER_RESIZE || order->type == ORDER_SIGNAL)
        attachment->order_query = (order->type == ORDER_RESIZE ? process_resize : process_signal)(
            attachment->session, attachment->id, order->fields, callback);
    else
        attachment->order_query =
            process_input(attachment->session, attachment->id, order->bytes.data, size,
                          order->type == ORDER_EOF, callback);
    buffer_consume(&order->bytes, size);
    if (!order->bytes.size)
        drop_order(attachment);
}

static void on_closed(uv_handle_t *timer)
{
    struct attachment *attachment = container_of(timer, struct attachment, order_deadline);
    session_release(attachment->session);
    free(attachment->id);
    free(attachment);
}

/* The next read would resume a session that has been stopped or paused meanwhile. */
static void check_viewable(struct attachment *attachment)
{
    struct error err;
    if (auth_check_viewable(attachment->session, &err) == 0)
        return;
    send_event(attachment, "error", api_describe_error(&err));
    hang_up(attachment);
}

/* Starts whatever can be started, and frees the attachment once it is over and nothing is out. */
static void advance(struct attachment *attachment)
{
    struct reader *readers = attachment->readers;
    /* An order would resume the session, as a read would. */
    while (!attachment->may_resume && attachment->order_count && !attachment->order_query &&
           !session_is_awake(attachment->session))
        drop_order(attachment);
    /* What a client sent before it left is still carried out. */
    if (attachment->order_count && !attachment->order_query)
        carry_out(attachment);
    if (!attachment->may_resume && attachment->socket)
        check_viewable(attachment);
    if (!attachment->socket) {
        if (!readers[0].query && !readers[1].query && !attachment->order_query &&
            !attachment->record_query)
            uv_close((uv_handle_t *)&attachment->order_deadline, on_closed);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(attachment->readers); i++)
        if (!readers[i].query && !readers[i].closed && !attachment->full)
            read_more(&readers[i]);
    if (readers[0].closed && readers[1].closed && !attachment->record_query)
        attachment->record_query = process_get(attachment->session, attachment->id, NULL,
                                               (struct json_callback){on_record, attachment});
    const struct order *last = attachment->order_count
                                   ? container_of(attachment->orders.previous, struct order, link)
                                   : NULL;
    websocket_pause(attachment->socket, attachment->order_count >= MAX_WAITING_ORDERS ||
                                            (last && last->bytes.size >= PROCESS_INPUT_BYTES / 4));
}

static int parse_order(struct order *order, const char *data, size_t size, struct error *err)
{
    static const struct field *const tables[] = {process_resize_fields, process_signal_fields,
                                                 NULL};
    order->fields = size > MAX_TEXT_BYTES ? NULL : json_loadb(data, size, 0, NULL);
    const char *name = json_string_value(json_object_get(order->fields, "type"));
    for (order->type = 0; name && order_names[order->type]; order->type++) {
        if (strcmp(name, order_names[order->type]) == 0) {
            (void)json_object_del(order->fields, "type");
            return fields_check(tables[order->type], order->fields, err);
        }
    }
    return error_refuse(err, ERROR_INVALID_ARGUMENT,
                        "a text frame must be a JSON object of at most %d bytes, whose \"type\" is "
                        "\"resize\", \"signal\" or \"eof\"",
                        MAX_TEXT_BYTES);
}

static void on_message(void *context, bool binary, const char *data, size_t size)
{
    struct attachment *attachment = context;
    struct order *order = memory_alloc(sizeof(*order));
    struct error err;
    order->type = ORDER_BYTES;
    int rc = binary ? 0 : parse_order(order, data, size, &err);
    if (attachment->view_only)
        rc = error_refuse(&err, ERROR_FORBIDDEN, "a viewer can only watch");
    if (rc < 0) {
        send_event(attachment, "refused", api_describe_error(&err));
        json_decref(order->fields);
        free(order);
        return;
    }
    buffer_append(&order->bytes, data, binary ? size : 0);
    list_append(&attachment->orders, &order->link);
    attachment->order_count++;
    advance(attachment);
}

static void on_room(void *context)
{
    struct attachment *attachment = context;
    attachment->full = false;
    advance(attachment);
}

static void on_end(void *context)
{
    hang_up(context);
    advance(context);
}

static void on_found(void *context, json_t *record, const struct error *err)
{
    static const struct websocket_events events = {on_message, on_room, on_end};
    struct attachment *attachment = context;
    struct api_call *call = take_ptr(&attachment->call);
    json_decref(record);
    if (err)
        api_reply_error(call, err);
    else
        attachment->socket = websocket_accept(api_detach(call), &events, attachment);
    advance(attachment);
}

void attach_handle(struct api_call *call)
{
    struct error err;
    if (websocket_check(call->http, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    struct attachment *attachment = memory_alloc(sizeof(*attachment));
    *attachment = (struct attachment){
        call,
        session_hold(call->session),
        memory_strdup(call->parameter),
        .view_only = call->actor.role < ROLE_AGENT,
        .may_resume = call->actor.role >= ROLE_AGENT && fields_boolean(call->query, "resume", true),
        .readers = {{attachment, "stdout", fields_integer(call->query, "offset", 0)},
                    {attachment, "stderr", fields_integer(call->query, "stderr_offset", 0)}}};
    list_init(&attachment->orders);
    (void)uv_timer_init(call->loop, &attachment->order_deadline);
    uv_unref((uv_handle_t *)&attachment->order_deadline);
    (void)process_get(call->session, attachment->id, NULL,
                      (struct json_callback){on_found, attachment});
}
