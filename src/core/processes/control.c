/* The calls that act on a process: input, signals, its terminal's size, and ending it. */
#include "hutch/base/memory.h"
#include "query.h"

#include <signal.h>
#include <string.h>

/* 0 for a name that is not a signal's. */
static int signal_number(const char *name)
{
    for (int number = 1; number < NSIG && strncmp(name, "SIG", 3) == 0; number++)
        if (sigabbrev_np(number) && strcmp(sigabbrev_np(number), name + 3) == 0)
            return number;
    return 0;
}

static const char *signal_rule(const char *text)
{
    return signal_number(text) ? NULL : "must be the name of a signal, like \"SIGINT\"";
}

const struct field process_signal_fields[] = {
    {"signal", FIELD_STRING, .required = true, .rule = signal_rule},
    {0},
};

const struct field process_resize_fields[] = {
    {"rows", FIELD_INTEGER, .required = true, .min = 1, .max = TERMINAL_MAX_ROWS},
    {"cols", FIELD_INTEGER, .required = true, .min = 1, .max = TERMINAL_MAX_COLS},
    {0},
};

const struct field process_input_fields[] = {
    {"eof", FIELD_BOOLEAN},
    {0},
};

static void on_answer(void *context, struct wire_reader *answer, const struct error *err)
{
    (void)answer;
    query_finish(context, NULL, err);
}

/* The query's `bytes` are the whole message. */
static void send_prepared(struct process_query *query)
{
    query_ask(query, &query->bytes, on_answer);
    if (query->cancelled)
        process_query_cancel(query);
}

static struct process_query *prepare(struct session *session, const char *id, enum init_type type,
                                     struct json_callback callback)
{
    struct process_query *query = query_start(session, id, NULL, send_prepared, callback);
    query->bytes = query_message(query, type);
    return query;
}

struct process_query *process_input(struct session *session, const char *id, const char *data,
                                    size_t size, bool eof, struct json_callback callback)
{
    struct process_query *query = prepare(session, id, INIT_INPUT, callback);
    wire_put_u32(&query->bytes, eof);
    wire_put_bytes(&query->bytes, data, size);
    return query;
}

struct process_query *process_signal(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    struct process_query *query = prepare(session, id, INIT_SIGNAL, callback);
    wire_put_u32(&query->bytes, (uint32_t)signal_number(fields_string(fields, "signal", "")));
    return query;
}

struct process_query *process_resize(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    struct process_query *query = prepare(session, id, INIT_RESIZE, callback);
    init_put_size(&query->bytes,
                  (struct terminal_size){(uint32_t)fields_integer(fields, "rows", 0),
                                         (uint32_t)fields_integer(fields, "cols", 0)});
    return query;
}

static void kill_and_wait(struct process_query *query)
{
    guest_kill(&query->session->guest, query->id, 0);
    query_ask_report(query, INIT_WAIT_FOREVER, on_answer);
}

struct process_query *process_delete(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    return query_start(session, id, fields, kill_and_wait, callback);
}
