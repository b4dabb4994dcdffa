/* exec, code and run. A streamed reply begins only once the command has, so what goes wrong before
 * that is an ordinary error with its own status. */
#include "hutch/api/stream.h"
#include "hutch/base/memory.h"
#include "hutch/core/command.h"
#include "hutch/core/retry.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "routes.h"

struct execution {
    uv_loop_t *loop;
    struct api_call *call; /* Until the stream begins. */
    struct stream *stream;
    struct retry *retry;
    struct command *command; /* One of these two, until the result. */
    struct run *run;
    json_t *ending;
    struct buffer last_line;
    struct retry_reply replay;
};

static void leave(struct execution *execution)
{
    if (execution->command)
        command_leave(execution->command, !execution->retry);
    if (execution->run)
        run_leave(execution->run, !execution->retry);
}

static void on_hangup(struct api_call *call)
{
    leave(call->state);
}

static void on_stream_gone(void *context)
{
    leave(context);
}

static void on_stream_room(void *context)
{
    struct execution *execution = context;
    if (execution->command)
        command_want_output(execution->command);
    if (execution->run)
        run_want_output(execution->run);
}

static void on_start(void *context, const char *process_id, uint32_t pid)
{
    static const struct stream_events events = {on_stream_room, on_stream_gone};
    struct execution *execution = context;
    struct buffer line = {0};
    stream_format(&line, "start",
                  json_pack("{ss sI}", "process_id", process_id, "pid", (json_int_t)pid));
    if (execution->retry)
        buffer_append(&execution->replay.body, line.data, line.size);
    execution->stream =
        stream_open(execution->loop, api_detach(take_ptr(&execution->call)), &events, execution);
    (void)stream_write(execution->stream, &line);
}

static bool on_output(void *context, const char *channel, json_t *data, uint64_t dropped_bytes)
{
    struct execution *execution = context;
    struct buffer line = {0};
    stream_format(&line, channel,
                  json_pack("{so so*}", "data", data, "dropped_bytes",
                            dropped_bytes ? json_integer((json_int_t)dropped_bytes) : NULL));
    return stream_write(execution->stream, &line);
}

static bool on_display(void *context, const char *bundle, size_t size)
{
    struct execution *execution = context;
    struct buffer line = {0};
    buffer_append_text(&line, "{\"type\":\"display\",\"data\":");
    buffer_append(&line, bundle, size);
    buffer_append_text(&line, "}\n");
    return stream_write(execution->stream, &line);
}

/* A repeat's stream has what the result kept, in one line for each channel and each display. */
static void format_ending(void *context)
{
    static const char *const channels[] = {"stdout", "stderr"};
    struct execution *execution = context;
    struct retry_reply *replay = &execution->replay;
    stream_format(&execution->last_line, replay->status == 200 ? "result" : "error",
                  json_incref(execution->ending));
    if (!execution->retry)
        return;
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        json_t *data = json_object_get(execution->ending, channels[i]);
        if (json_string_length(data))
            stream_format(&replay->body, channels[i], json_pack("{sO}", "data", data));
    }
    const json_t *displays = json_object_get(execution->ending, "displays");
    for (size_t i = 0; i < json_array_size(displays); i++)
        stream_format(&replay->body, "display",
                      json_pack("{sO}", "data", json_array_get(displays, i)));
    buffer_append(&replay->body, execution->last_line.data, execution->last_line.size);
    retry_save(execution->retry, replay);
}

static void on_ending_formatted(void *context)
{
    auto_free struct execution *execution = context;
    /* An error is not kept, but the repeats that wait get the same stream as the first call. */
    execution->replay.status = 200;
    if (execution->retry)
        retry_finish(execution->retry, &execution->replay);
    stream_end(execution->stream, &execution->last_line);
    buffer_free(&execution->replay.body);
    json_decref(execution->ending);
}

static void on_result(void *context, json_t *result, const struct error *err)
{
    struct execution *execution = context;
    execution->command = NULL;
    execution->run = NULL;
    if (!execution->stream) {
        api_on_json(execution->call, result, err);
        free(execution);
        return;
    }
    execution->ending = err ? api_describe_error(err) : result;
    execution->replay.status = err ? api_status_of(err) : 200;
    execution->replay.is_stream = true;
    work_sized(execution->loop, text_weigh(execution->ending, WORK_INLINE_BYTES), format_ending,
               on_ending_formatted, execution);
}

static void handle(struct api_call *call)
{
    static const struct command_events events = {on_start, on_output, on_display, on_result};
    struct execution *execution = memory_alloc(sizeof(*execution));
    *execution = (struct execution){.loop = call->loop, .call = call, .retry = call->retry};
    struct command_request request = api_command_request(call);
    struct error err;
    int rc = call->session ? command_start(call->session, &request, &events, execution,
                                           &execution->command, &err)
                           : run_start(call->core, &call->actor, &request, &events, execution,
                                       &execution->run, &err);
    if (rc < 0) {
        free(execution);
        api_reply_error(call, &err);
        return;
    }
    call->state = execution;
    call->on_hangup = on_hangup;
}

const struct api_route rest_command_routes[] = {
    {"POST", "/v1/sessions/{session}/exec", handle, NULL, command_fields, API_IDEMPOTENT,
     .access = ACCESS_WORK},
    {"POST", "/v1/sessions/{session}/code", handle, NULL, code_fields, API_IDEMPOTENT,
     .access = ACCESS_WORK},
    {"POST", "/v1/run", handle, NULL, run_fields, API_IDEMPOTENT, .access = ACCESS_MANAGE},
    {0},
};
