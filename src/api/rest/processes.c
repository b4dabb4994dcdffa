#include "attach.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/context.h"
#include "hutch/core/service.h"
#include "routes.h"

static void start(struct api_call *call)
{
    struct command_request request = api_command_request(call);
    struct error err;
    if (process_start(call->session, &request, (struct json_callback){api_on_created, call}, &err) <
        0)
        api_reply_error(call, &err);
}

static void on_hangup(struct api_call *call)
{
    process_query_cancel(call->state);
}

static void ask(struct api_call *call, process_call *function, json_t *fields)
{
    call->state =
        function(call->session, call->parameter, fields, (struct json_callback){api_on_json, call});
    call->on_hangup = on_hangup;
}

static void list(struct api_call *call)
{
    ask(call, process_list, call->query);
}

static void get(struct api_call *call)
{
    ask(call, process_get, call->query);
}

static void get_output(struct api_call *call)
{
    ask(call, process_output, call->query);
}

static void get_screen(struct api_call *call)
{
    ask(call, process_screen, NULL);
}

static void send_signal(struct api_call *call)
{
    ask(call, process_signal, call->body);
}

static void resize(struct api_call *call)
{
    ask(call, process_resize, call->body);
}

static void end(struct api_call *call)
{
    ask(call, process_delete, NULL);
}

static void list_contexts(struct api_call *call)
{
    ask(call, context_list, call->query);
}

static void interrupt_context(struct api_call *call)
{
    ask(call, context_interrupt, NULL);
}

static void delete_context(struct api_call *call)
{
    ask(call, context_delete, NULL);
}

static void list_services(struct api_call *call)
{
    ask(call, service_list, call->query);
}

/* A body goes to the process one piece at a time, so a process that does not read holds the client
 * back. An empty piece ends it. */
struct feed {
    struct api_call *call;
    struct process_query *query; /* The piece on its way. */
    bool body_ended;
    bool last_sent;
    bool any_taken;
};

static void on_piece_taken(void *context, json_t *reply, const struct error *err);

static void send_piece(struct feed *feed, const char *data, size_t size)
{
    struct api_call *call = feed->call;
    feed->last_sent = feed->body_ended;
    feed->query = process_input(call->session, call->parameter, data, size,
                                feed->last_sent && fields_boolean(call->query, "eof", false),
                                (struct json_callback){on_piece_taken, feed});
}

static void on_piece_taken(void *context, json_t *reply, const struct error *err)
{
    struct feed *feed = context;
    struct api_call *call = feed->call;
    feed->query = NULL;
    /* The bytes themselves may have made the process exit, as a "q" does. */
    if (err && err->code == ERROR_CONFLICT && feed->last_sent && feed->any_taken)
        err = NULL;
    feed->any_taken = true;
    if (err || feed->last_sent || call->hung_up) {
        free(feed);
        api_on_json(call, reply, err);
    } else if (feed->body_ended) {
        send_piece(feed, NULL, 0);
    } else {
        http_wake(call->http);
    }
}

static size_t on_input_data(void *context, const char *data, size_t size)
{
    struct feed *feed = context;
    if (feed->query)
        return 0;
    size = number_min(size, PROCESS_INPUT_BYTES);
    send_piece(feed, data, size);
    return size;
}

static void on_input_end(void *context)
{
    struct feed *feed = context;
    feed->body_ended = true;
    if (!feed->query)
        send_piece(feed, NULL, 0);
}

static void on_input_hangup(struct api_call *call)
{
    struct feed *feed = call->state;
    if (feed->query)
        process_query_cancel(feed->query);
    else
        on_piece_taken(feed, NULL, NULL);
}

static void send_input(struct api_call *call)
{
    static const struct http_sink sink = {on_input_data, on_input_end};
    struct feed *feed = memory_alloc(sizeof(*feed));
    feed->call = call;
    call->state = feed;
    call->on_hangup = on_input_hangup;
    http_receive(call->http, &sink, feed);
}

#define ALL "/v1/sessions/{session}/processes"
#define ONE ALL "/{process}"
#define CONTEXTS "/v1/sessions/{session}/contexts"

const struct api_route rest_process_routes[] = {
    {"POST", ALL, start, NULL, process_start_fields, API_IDEMPOTENT, .access = ACCESS_WORK},
    {"GET", ALL, list, process_list_fields, .access = ACCESS_INSPECT},
    {"GET", ONE, get, process_get_fields, .access = ACCESS_INSPECT},
    {"DELETE", ONE, end, .access = ACCESS_WORK},
    {"GET", ONE "/output", get_output, process_output_fields, .access = ACCESS_INSPECT},
    {"GET", ONE "/attach", attach_handle, attach_fields, .access = ACCESS_INSPECT},
    {"GET", ONE "/screen", get_screen, .access = ACCESS_INSPECT},
    {"POST", ONE "/input", send_input, process_input_fields, NULL, API_RAW_BODY,
     .access = ACCESS_WORK},
    {"POST", ONE "/signal", send_signal, NULL, process_signal_fields, .access = ACCESS_WORK},
    {"POST", ONE "/resize", resize, NULL, process_resize_fields, .access = ACCESS_WORK},
    {"GET", "/v1/sessions/{session}/services", list_services, service_list_fields,
     .access = ACCESS_INSPECT},
    {"GET", CONTEXTS, list_contexts, context_list_fields, .access = ACCESS_INSPECT},
    {"POST", CONTEXTS "/{context}/interrupt", interrupt_context, .access = ACCESS_WORK},
    {"DELETE", CONTEXTS "/{context}", delete_context, .access = ACCESS_WORK},
    {0},
};
