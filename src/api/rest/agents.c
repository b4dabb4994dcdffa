/* Sub-agents. As with exec, a streamed reply begins only once the CLI has. */
#include "hutch/api/stream.h"
#include "hutch/base/memory.h"
#include "hutch/core/agent.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "routes.h"

struct delegation {
    uv_loop_t *loop;
    struct api_call *call; /* Until the stream begins. */
    struct stream *stream;
    struct agent *agent; /* Until the result. */
    const char *last_type;
    json_t *ending;
    struct buffer last_line;
};

static void on_gone(void *context)
{
    struct delegation *delegation = context;
    if (delegation->agent)
        agent_cancel(delegation->agent);
}

static void on_hangup(struct api_call *call)
{
    on_gone(call->state);
}

static void on_room(void *context)
{
    struct delegation *delegation = context;
    if (delegation->agent)
        agent_want_progress(delegation->agent);
}

/* Takes the fields. */
static bool send_line(struct delegation *delegation, const char *type, json_t *fields)
{
    struct buffer line = {0};
    stream_format(&line, type, fields);
    return stream_write(delegation->stream, &line);
}

static void on_start(void *context, const char *process_id, uint32_t pid)
{
    static const struct stream_events events = {on_room, on_gone};
    struct delegation *delegation = context;
    delegation->stream =
        stream_open(delegation->loop, api_detach(take_ptr(&delegation->call)), &events, delegation);
    (void)send_line(delegation, "start",
                    json_pack("{ss sI}", "process_id", process_id, "pid", (json_int_t)pid));
}

static bool on_progress(void *context, json_t *progress)
{
    return send_line(context, "progress", json_incref(progress));
}

static void format_ending(void *context)
{
    struct delegation *delegation = context;
    stream_format(&delegation->last_line, delegation->last_type, take_ptr(&delegation->ending));
}

static void on_ending_formatted(void *context)
{
    auto_free struct delegation *delegation = context;
    stream_end(delegation->stream, &delegation->last_line);
}

static void on_result(void *context, json_t *result, const struct error *err)
{
    struct delegation *delegation = context;
    delegation->agent = NULL;
    if (!delegation->stream) {
        api_on_json(delegation->call, result, err);
        free(delegation);
        return;
    }
    delegation->last_type = err ? "error" : "result";
    delegation->ending = err ? api_describe_error(err) : result;
    work_sized(delegation->loop, text_weigh(delegation->ending, WORK_INLINE_BYTES), format_ending,
               on_ending_formatted, delegation);
}

static void handle(struct api_call *call)
{
    static const struct agent_events events = {on_start, on_progress, on_result};
    auto_free struct delegation *delegation = memory_alloc(sizeof(*delegation));
    *delegation = (struct delegation){.loop = call->loop, .call = call};
    struct error err;
    if (agent_start(call->session, &call->actor, call->body, &events, delegation,
                    &delegation->agent, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    call->state = take_ptr(&delegation);
    call->on_hangup = on_hangup;
}

const struct api_route rest_agent_routes[] = {
    {"POST", "/v1/sessions/{session}/agents", handle, NULL, agent_fields, .access = ACCESS_WORK},
    {0},
};
