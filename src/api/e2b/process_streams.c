#include "process_streams.h"

#include "callers.h"
#include "connect.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/core/task.h"
#include "hutch/data/text.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

/* What a list shows of a config that is too large for a note. */
enum { SHOWN_ARGUMENTS = 8, SHOWN_BYTES = 400 };

#define KEEPALIVE "\0\0\0\0\x1a{\"event\":{\"keepalive\":{}}}"

static const struct field any_text = {NULL, FIELD_STRING};

static const struct field config_fields[] = {
    {"cmd", FIELD_STRING, .required = true, .min = 1},
    {"args", FIELD_ARRAY, .item = &any_text},
    {"envs", FIELD_MAP, .key = &any_text, .item = &any_text},
    {"cwd", FIELD_STRING},
    {0},
};

static const struct field size_fields[] = {
    {"cols", FIELD_INTEGER},
    {"rows", FIELD_INTEGER},
    {0},
};

const struct field e2b_pty_fields[] = {
    {"size", FIELD_OBJECT, .members = size_fields},
    {0},
};

const struct field e2b_start_fields[] = {
    {"process", FIELD_OBJECT, .required = true, .members = config_fields},
    {"pty", FIELD_OBJECT, .members = e2b_pty_fields},
    {"tag", FIELD_STRING, .max = TASK_MAX_TAG_BYTES},
    {"stdin", FIELD_BOOLEAN},
    {0},
};

struct watcher {
    uv_timer_t deadline;
    struct api_call *call; /* Until the stream begins. */
    struct stream *stream;
    struct task_listener *listener;
    bool started_it;
    bool has_terminal;
};

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

/* Takes the last frames. The listener is gone. */
static void finish(struct watcher *watcher, struct buffer *frames)
{
    if (watcher->stream)
        stream_end(watcher->stream, frames);
    else
        http_respond(api_detach(watcher->call), 200, CONNECT_STREAM_TYPE, frames);
    uv_close((uv_handle_t *)&watcher->deadline, on_closed);
}

static void fail(struct watcher *watcher, const struct error *err)
{
    struct buffer frames = {0};
    if (watcher->stream) {
        connect_format_end(&frames, err);
        finish(watcher, &frames);
        return;
    }
    api_reply_error(watcher->call, err);
    uv_close((uv_handle_t *)&watcher->deadline, on_closed);
}

static void finish_overdue(struct watcher *watcher)
{
    struct buffer frames = {0};
    connect_format_failure(&frames, "deadline_exceeded", "the call's timeout has passed");
    finish(watcher, &frames);
}

static void on_deadline(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    task_leave(watcher->listener);
    finish_overdue(watcher);
}

static void on_gone(void *context)
{
    struct watcher *watcher = context;
    task_leave(watcher->listener);
    finish(watcher, &(struct buffer){0});
}

static void on_hangup(struct api_call *call)
{
    on_gone(call->state);
}

static void on_room(void *context)
{
    const struct watcher *watcher = context;
    task_want_output(watcher->listener);
}

/* Takes the fields. */
static void format_event(struct buffer *frames, const char *kind, json_t *fields)
{
    connect_format(frames, json_pack("{s{so}}", "event", kind, fields));
}

static void on_start(void *context, const json_t *record)
{
    static const struct stream_events events = {on_room, on_gone, CONNECT_STREAM_TYPE, KEEPALIVE,
                                                sizeof(KEEPALIVE) - 1};
    struct watcher *watcher = context;
    struct buffer frames = {0};
    format_event(&frames, "start", json_pack("{sO}", "pid", fields_get(record, "pid")));
    watcher->has_terminal = fields_get(record, "terminal");
    watcher->stream = connect_open_stream(take_ptr(&watcher->call), &events, watcher);
    (void)stream_write(watcher->stream, &frames);
}

static bool on_output(void *context, const char *channel, json_t *data)
{
    const struct watcher *watcher = context;
    struct buffer frames = {0};
    format_event(&frames, "data", json_pack("{sO}", watcher->has_terminal ? "pty" : channel, data));
    return stream_write(watcher->stream, &frames);
}

/* In the words of Go's os.ProcessState. */
static json_t *describe_end(const json_t *record)
{
    int code = (int)fields_integer(record, "exit_code", 0);
    bool exited = !fields_get(record, "signal");
    const char *cause = exited ? NULL : sigdescr_np(code - 128);
    json_auto_t *status = exited  ? json_sprintf("exit status %d", code)
                          : cause ? json_sprintf("signal: %c%s", tolower(cause[0]), cause + 1)
                                  : json_sprintf("signal: signal %d", code - 128);
    return json_pack("{si sb sO sO*}", "exitCode", exited ? code : -1, "exited", exited, "status",
                     status, "error", code ? status : NULL);
}

static void on_end(void *context, const json_t *record, const struct error *err)
{
    struct watcher *watcher = context;
    struct buffer frames = {0};
    if (err) {
        fail(watcher, err);
    } else if (watcher->started_it && strcmp(fields_string(record, "status", ""), "timeout") == 0) {
        finish_overdue(watcher);
    } else {
        format_event(&frames, "end", describe_end(record));
        connect_format_end(&frames, NULL);
        finish(watcher, &frames);
    }
}

static const struct task_events task_events = {on_start, on_output, on_end};

static struct watcher *new_watcher(struct api_call *call, uint64_t timeout_ms)
{
    struct watcher *watcher = memory_alloc(sizeof(*watcher));
    watcher->call = call;
    call->state = watcher;
    call->on_hangup = on_hangup;
    (void)uv_timer_init(call->loop, &watcher->deadline);
    watcher->deadline.data = watcher;
    if (timeout_ms)
        (void)uv_timer_start(&watcher->deadline, on_deadline, timeout_ms, 0);
    return watcher;
}

static json_t *shorten(const json_t *text)
{
    const char *data = json_string_value(text);
    size_t size = number_min(json_string_length(text), SHOWN_BYTES);
    return data ? json_stringn(data, size - utf8_unfinished_tail(data, size)) : NULL;
}

static char *make_note(const json_t *config)
{
    auto_free char *whole = text_weigh(config, TASK_MAX_NOTE_BYTES) <= TASK_MAX_NOTE_BYTES
                                ? json_dumps(config, JSON_COMPACT)
                                : NULL;
    if (whole && strlen(whole) <= TASK_MAX_NOTE_BYTES)
        return take_ptr(&whole);
    const json_t *args = fields_get(config, "args");
    json_t *shown = json_array();
    for (size_t i = 0; i < json_array_size(args) && i < SHOWN_ARGUMENTS; i++)
        (void)json_array_append_new(shown, shorten(json_array_get(args, i)));
    json_auto_t *part = json_pack("{so so so*}", "cmd", shorten(fields_get(config, "cmd")), "args",
                                  shown, "cwd", shorten(fields_get(config, "cwd")));
    return json_dumps(part, JSON_COMPACT);
}

json_t *e2b_config_of(const char *note)
{
    /* More than a config of a note's weight can have, so only a forged note is past it. */
    enum { MAX_VALUES = 2048 };
    json_auto_t *config =
        text_count_values(note, strlen(note)) > MAX_VALUES ? NULL : json_loads(note, 0, NULL);
    struct error err;
    return json_is_object(config) && fields_check(config_fields, config, &err) == 0
               ? json_incref(config)
               : json_object();
}

/* A size of 0, which is what an absent one means to envd, becomes the usual one. */
static json_t *translate_terminal(const json_t *pty)
{
    if (!pty)
        return NULL;
    json_t *terminal = json_object();
    for (const struct field *field = size_fields; field->name; field++) {
        json_t *count = fields_get(fields_get(pty, "size"), field->name);
        if (json_integer_value(count))
            (void)json_object_set(terminal, field->name, count);
    }
    return terminal;
}

/* What follows "~/", or NULL for another kind of path. */
static const char *below_home(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/') ? path + 1 + strspn(path + 1, "/") : NULL;
}

static json_t *translate(const json_t *body, const char *user, const char *cwd, uint64_t timeout_ms)
{
    const json_t *config = fields_get(body, "process");
    json_t *argv = json_pack("[O]", fields_get(config, "cmd"));
    (void)json_array_extend(argv, fields_get(config, "args"));
    return json_pack("{so sO* ss* so* sI sb so*}", "argv", argv, "env", fields_get(config, "envs"),
                     "cwd", *cwd ? cwd : NULL, "user", user ? text_string(user) : NULL,
                     "timeout_ms", (json_int_t)timeout_ms, "open_stdin",
                     fields_boolean(body, "stdin", true), "terminal",
                     translate_terminal(fields_get(body, "pty")));
}

void e2b_start_process(struct api_call *call)
{
    auto_free char *user = NULL;
    uint64_t timeout_ms = 0;
    struct error err;
    if (e2b_chosen_user(call, &user, &err) < 0 || connect_timeout_ms(call, &timeout_ms, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    const json_t *config = fields_get(call->body, "process");
    const char *cwd = fields_string(config, "cwd", "");
    json_auto_t *fields =
        translate(call->body, user, below_home(cwd) ? below_home(cwd) : cwd, timeout_ms);
    auto_free char *note = make_note(config);
    struct task_options options = {
        fields_string(call->body, "tag", NULL), note,
        .from_home = below_home(cwd) || (user && strcmp(user, session_user(call->session)) != 0)};
    struct command_request request = {fields, call->body_size_bytes, .actor = &call->actor};
    struct watcher *watcher = new_watcher(call, timeout_ms);
    watcher->started_it = true;
    if (fields_check(process_start_fields, fields, &err) < 0 ||
        task_start(call->session, &request, &options, &task_events, watcher, &watcher->listener,
                   &err) < 0)
        fail(watcher, &err);
}

void e2b_connect_process(struct api_call *call)
{
    uint64_t timeout_ms = 0;
    struct error err;
    if (connect_timeout_ms(call, &timeout_ms, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    struct watcher *watcher = new_watcher(call, timeout_ms);
    watcher->listener =
        task_listen(call->session, fields_get(call->body, "process"), &task_events, watcher);
}
