/* One sub-agent: a streamed command, whose output is read on the thread pool a piece at a time. The
 * command is held back meanwhile, and while the caller has no room for progress. */
#include "../sessions/record.h"
#include "hutch/base/memory.h"
#include "hutch/core/command.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "invocation.h"
#include "verdict.h"

#include <string.h>

enum pace { PACE_FREE, PACE_HELD_BACK, PACE_CANCELLED };

struct agent {
    struct session *session;
    struct actor actor;
    json_t *fields;
    json_t *adapter;
    const struct agent_events *events;
    void *context;
    enum pace pace;
    char process_id[ID_SIZE]; /* Empty until it has started. */

    struct command *command; /* Until its result. */
    json_t *ending;          /* That result, or else `err` says why there is none. */
    struct error err;
    struct buffer unread;

    bool reading; /* The thread pool has the rest. */
    struct buffer piece;
    bool piece_is_last;
    struct transcript transcript;
};

static bool is_streamed(const struct agent *agent)
{
    return agent->pace != PACE_CANCELLED && fields_boolean(agent->fields, "stream", false);
}

/* Takes the data. */
static void record(struct agent *agent, const char *type, json_t *data)
{
    (void)json_object_update_new(data, json_pack("{ss sO sO?}", "process_id", agent->process_id,
                                                 "cli", fields_get(agent->fields, "cli"), "model",
                                                 fields_get(agent->fields, "model")));
    session_audit(agent->session, &agent->actor, type, data);
}

static void finish(struct agent *agent)
{
    json_t *result = NULL;
    if (agent->ending)
        (void)verdict_make(&agent->transcript, agent->ending, &result, &agent->err);
    if (*agent->process_id)
        record(agent, "agent.finished",
               json_pack("{sO? ss? so}", "status", fields_get(result, "status"), "error",
                         result ? NULL : error_code_name(agent->err.code), "usage",
                         transcript_usage(&agent->transcript)));
    agent->events->on_result(agent->context, result, result ? NULL : &agent->err);
    transcript_free(&agent->transcript);
    session_release(agent->session);
    json_decref(agent->ending);
    json_decref(agent->adapter);
    json_decref(agent->fields);
    free(agent);
}

static void read_piece(void *context)
{
    struct agent *agent = context;
    transcript_add(&agent->transcript, buffer_text(&agent->piece), agent->piece.size);
    buffer_free(&agent->piece);
    if (agent->piece_is_last)
        transcript_end(&agent->transcript);
}

static void advance(struct agent *agent);

static void on_piece_read(void *context)
{
    struct agent *agent = context;
    if (agent->transcript.halt && agent->command)
        command_leave(agent->command, true);
    json_auto_t *progress = take_ptr(&agent->transcript.progress);
    for (size_t i = 0; i < json_array_size(progress) && is_streamed(agent); i++)
        if (!agent->events->on_progress(agent->context, json_array_get(progress, i)) &&
            agent->pace == PACE_FREE)
            agent->pace = PACE_HELD_BACK;
    agent->reading = false;
    if (agent->piece_is_last)
        finish(agent);
    else
        advance(agent);
}

static void advance(struct agent *agent)
{
    if (agent->reading)
        return;
    if (agent->unread.size || !agent->command) {
        agent->reading = true;
        agent->piece = buffer_take(&agent->unread);
        agent->piece_is_last = !agent->command;
        work_start(session_loop(agent->session), read_piece, on_piece_read, agent);
    } else if (agent->pace == PACE_FREE) {
        command_want_output(agent->command);
    }
}

static void on_start(void *context, const char *process_id, uint32_t pid)
{
    struct agent *agent = context;
    (void)snprintf(agent->process_id, sizeof(agent->process_id), "%s", process_id);
    record(agent, "agent.started",
           json_pack("{sb sO? sI}", "resumed", fields_get(agent->fields, "conversation_id") != NULL,
                     "max_turns", fields_get(agent->fields, "max_turns"), "task_bytes",
                     (json_int_t)json_string_length(fields_get(agent->fields, "task"))));
    if (is_streamed(agent))
        agent->events->on_start(agent->context, process_id, pid);
}

static bool on_output(void *context, const char *channel, json_t *data, uint64_t dropped_bytes)
{
    struct agent *agent = context;
    json_auto_t *text = data;
    if (strcmp(channel, "stdout") != 0)
        return true;
    /* The two ends of a gap must not pass for one line. */
    if (dropped_bytes)
        buffer_append_text(&agent->unread, "\n");
    buffer_append(&agent->unread, json_string_value(text), json_string_length(text));
    advance(agent);
    return false;
}

static void on_result(void *context, json_t *result, const struct error *err)
{
    struct agent *agent = context;
    agent->command = NULL;
    agent->ending = result;
    if (err)
        agent->err = *err;
    advance(agent);
}

int agent_start(struct session *session, const struct actor *actor, json_t *fields,
                const struct agent_events *events, void *context, struct agent **agent,
                struct error *err)
{
    static const struct command_events command_events = {on_start, on_output, NULL, on_result};
    json_auto_t *adapter = NULL;
    json_auto_t *command = NULL;
    int rc = invocation_make(session, fields, &adapter, &command, err);
    if (rc < 0)
        return rc;
    auto_free struct agent *made = memory_alloc(sizeof(*made));
    struct command_request request = {command, text_weigh(command, WORK_INLINE_BYTES),
                                      .actor = actor};
    rc = command_start(session, &request, &command_events, made, &made->command, err);
    if (rc < 0)
        return rc;
    made->session = session_hold(session);
    made->actor = *actor;
    made->transcript.request = made->fields = json_incref(fields);
    made->transcript.adapter = made->adapter = json_incref(adapter);
    made->events = events;
    made->context = context;
    *agent = take_ptr(&made);
    return 0;
}

void agent_want_progress(struct agent *agent)
{
    if (agent->pace != PACE_HELD_BACK)
        return;
    agent->pace = PACE_FREE;
    advance(agent);
}

void agent_cancel(struct agent *agent)
{
    agent->pace = PACE_CANCELLED;
    if (agent->command)
        command_leave(agent->command, true);
}
