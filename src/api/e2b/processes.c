/* envd's process.Process: its routes, and the calls that are over at once. */
#include "callers.h"
#include "connect.h"
#include "hutch/base/memory.h"
#include "hutch/core/task.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "process_input.h"
#include "process_streams.h"
#include "routes.h"

#include <string.h>

#define SIGNAL_PREFIX "SIGNAL_"

static const char *const signal_names[] = {SIGNAL_PREFIX "SIGTERM", SIGNAL_PREFIX "SIGKILL", NULL};

static const struct field signal_fields[] = {
    {"", FIELD_INCLUDE, .members = e2b_selection_fields},
    {"signal", FIELD_CHOICE, .required = true, .choices = signal_names},
    {0},
};

static const struct field update_fields[] = {
    {"", FIELD_INCLUDE, .members = e2b_selection_fields},
    {"pty", FIELD_OBJECT, .members = e2b_pty_fields},
    {0},
};

struct listing {
    struct api_call *call;
    json_t *records;
    json_t *processes;
};

/* The notes can be megabytes together, so this may run on the thread pool. */
static void describe_all(void *context)
{
    struct listing *listing = context;
    json_auto_t *records = listing->records;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        (void)json_array_append_new(listing->processes,
                                    json_pack("{sO sO* so}", "pid", fields_get(record, "pid"),
                                              "tag", fields_get(record, "tag"), "config",
                                              e2b_config_of(fields_string(record, "note", ""))));
    }
}

static void on_described(void *context)
{
    auto_free struct listing *listing = context;
    api_reply(listing->call, 200, json_pack("{so}", "processes", listing->processes));
}

static void on_listed(void *context, json_t *records, const struct error *err)
{
    struct api_call *call = context;
    if (err) {
        api_reply_error(call, err);
        return;
    }
    struct listing *listing = memory_alloc(sizeof(*listing));
    *listing = (struct listing){call, records, json_array()};
    work_sized(call->loop, text_weigh(records, WORK_INLINE_BYTES), describe_all, on_described,
               listing);
}

static void list(struct api_call *call)
{
    (void)task_list(call->session, (struct json_callback){on_listed, call});
}

static void on_done(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    api_on_json(context, err ? NULL : json_object(), err);
}

/* It may have ended since it was found, and a kill must then say false. */
static void on_signalled(void *context, json_t *reply, const struct error *err)
{
    struct error gone;
    if (err && err->code == ERROR_CONFLICT &&
        error_refuse(&gone, ERROR_NOT_FOUND, "%s", err->message) < 0)
        err = &gone;
    on_done(context, reply, err);
}

static void signal_found(void *context, json_t *record, const struct error *err)
{
    struct api_call *call = context;
    json_auto_t *found = record;
    json_auto_t *fields = json_pack(
        "{ss}", "signal", fields_string(call->body, "signal", "") + strlen(SIGNAL_PREFIX));
    struct error refusal;
    if (err || e2b_check_reachable(call->session, &refusal) < 0)
        api_reply_error(call, err ? err : &refusal);
    else
        (void)process_signal(call->session, fields_string(found, "id", ""), fields,
                             (struct json_callback){on_signalled, call});
}

static void update_found(void *context, json_t *record, const struct error *err)
{
    struct api_call *call = context;
    json_auto_t *found = record;
    json_t *size = fields_get(fields_get(call->body, "pty"), "size");
    struct error refusal;
    if (err || !size)
        on_done(call, NULL, err);
    else if (fields_check(process_resize_fields, size, &refusal) < 0 ||
             e2b_check_reachable(call->session, &refusal) < 0)
        api_reply_error(call, &refusal);
    else
        (void)process_resize(call->session, fields_string(found, "id", ""), size,
                             (struct json_callback){on_done, call});
}

static void send_signal(struct api_call *call)
{
    (void)task_find(call->session, fields_get(call->body, "process"),
                    (struct json_callback){signal_found, call});
}

static void update(struct api_call *call)
{
    (void)task_find(call->session, fields_get(call->body, "process"),
                    (struct json_callback){update_found, call});
}

#define RPC(method) "POST", "/process.Process/" method

static const struct api_route routes[] = {
    {RPC("Start"), e2b_start_process, NULL, e2b_start_fields, .access = ACCESS_WORK},
    {RPC("Connect"), e2b_connect_process, NULL, e2b_selection_fields, .access = ACCESS_WORK},
    {RPC("List"), list, .access = ACCESS_WORK},
    {RPC("SendInput"), e2b_send_input, NULL, e2b_send_input_fields, .access = ACCESS_WORK},
    {RPC("StreamInput"), e2b_stream_input, .flags = API_RAW_BODY, .access = ACCESS_WORK},
    {RPC("CloseStdin"), e2b_close_stdin, NULL, e2b_selection_fields, .access = ACCESS_WORK},
    {RPC("SendSignal"), send_signal, NULL, signal_fields, .access = ACCESS_WORK},
    {RPC("Update"), update, NULL, update_fields, .access = ACCESS_WORK},
    {0},
};

static const struct api_route *const tables[] = {routes, NULL};

const struct api_front e2b_process_front = {
    tables, "", e2b_admit_access_token, e2b_find_sandbox, connect_reply_error, connect_unwrap_body};
