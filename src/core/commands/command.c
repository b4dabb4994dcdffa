/* One command, from its request to its result: prepare the message, wait for the session, spawn,
 * follow the output if it is streamed, then fetch what the result keeps of it. */
#include "../sessions/lifecycle.h"
#include "chunk.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/core/work.h"
#include "result.h"

#include <errno.h>

struct follower {
    struct command *command;
    enum channel channel;
    uint64_t offset;
    struct buffer unsent; /* The start of a character whose rest has not come. */
    struct guest_call *call;
    bool closed;
};

struct command {
    struct session *session;
    json_t *fields;
    const struct command_events *events;
    void *context;
    char id[ID_SIZE];
    uint32_t first_flags; /* As in the spawn message. */
    uint32_t flags;

    struct program program;
    struct buffer spawn;
    struct wire_fds fds;
    bool spawned;
    bool cancelled;

    struct follower followers[CHANNEL_COUNT];
    bool following;
    bool held_back;
    bool waking; /* on_time_to_follow() is due. */
    bool ended;  /* Its report has come. */
    bool held;   /* Init keeps its record for us. */
    struct outcome outcome;
    json_t *result;
    bool failed;
    struct error err;
};

static struct guest *guest_of(const struct command *command)
{
    return &command->session->guest;
}

static void finish(void *context)
{
    struct command *command = context;
    command->events->on_result(command->context, command->result,
                               command->failed ? &command->err : NULL);
    if (command->spawned)
        lifecycle_close_result(command->session);
    lifecycle_unuse(command->session);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        buffer_free(&command->followers[channel].unsent);
        capture_free(&command->outcome.output[channel]);
    }
    json_decref(command->fields);
    program_release(&command->program);
    buffer_free(&command->spawn);
    wire_fds_close(&command->fds);
    free(command);
}

static void make_result(void *context)
{
    struct command *command = context;
    command->result = result_describe(&command->outcome);
}

static void conclude(struct command *command)
{
    if (command->held)
        guest_hold(guest_of(command), command->id, 0);
    const struct capture *output = command->outcome.output;
    size_t size =
        output[0].head.size + output[0].tail.size + output[1].head.size + output[1].tail.size;
    work_sized(command->session->core->loop, size, make_result, finish, command);
}

static void fail(struct command *command, const struct error *err)
{
    command->failed = true;
    command->err = *err;
    finish(command);
}

static void fail_for_lost_session(struct command *command)
{
    struct error err;
    (void)lifecycle_explain_loss(command->session, &err);
    fail(command, &err);
}

static void fetch_output(struct command *command);

static enum channel channel_to_fetch(const struct command *command)
{
    return capture_wanted(&command->outcome.output[CHANNEL_STDOUT]) ? CHANNEL_STDOUT
                                                                    : CHANNEL_STDERR;
}

static void on_fetched(void *context, struct wire_reader *answer, const struct error *err)
{
    struct command *command = context;
    struct capture *capture = &command->outcome.output[channel_to_fetch(command)];
    struct chunk chunk = err ? (struct chunk){0} : chunk_get(answer, capture->next_offset);
    capture_add(capture, chunk.offset, chunk.data, chunk.size);
    fetch_output(command);
}

static void fetch_output(struct command *command)
{
    enum channel channel = channel_to_fetch(command);
    const struct capture *capture = &command->outcome.output[channel];
    size_t wanted = number_min(capture_wanted(capture), WIRE_MAX_DATA_BYTES);
    if (!wanted || !guest_of(command)->link) {
        conclude(command);
        return;
    }
    struct read_request request = {command->id, channel, capture->next_offset, (uint32_t)wanted};
    (void)chunk_ask(guest_of(command), &request, on_fetched, command);
}

static void on_ended(void *context, struct wire_reader *answer, const struct error *err)
{
    struct command *command = context;
    if (err) {
        fail(command, err);
        return;
    }
    struct outcome *outcome = &command->outcome;
    outcome->report = init_get_report(answer);
    if (answer->failed || outcome->report.status == PROCESS_RUNNING) {
        struct error breach;
        answer->failed = true;
        (void)error_refuse(&breach, ERROR_SESSION_CRASHED, "the session's init has gone wrong");
        fail(command, &breach);
        return;
    }
    command->ended = true;
    command->held = outcome->settings.stream || !init_report_is_whole(&outcome->report);
    session_note_disk(command->session, outcome->report.disk_used_bytes);
    outcome->limits = command->session->spec.limits;
    if (outcome->report.signs & SIGN_OOM_KILL)
        outcome->memory_peak_bytes = session_usage(command->session).memory_peak_bytes;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct capture *capture = &outcome->output[channel];
        capture_begin(capture, outcome->report.output[channel].total_bytes,
                      outcome->settings.max_output_bytes);
        if (outcome->report.output[channel].size)
            capture_add(capture, 0, outcome->report.output[channel].data,
                        outcome->report.output[channel].size);
    }
    fetch_output(command);
}

static void on_followed(void *context, struct wire_reader *answer, const struct error *err);

/* Keeps a read out on each open channel, and once none is left, waits for the end. */
static void follow(struct command *command)
{
    bool connected = guest_of(command)->link != NULL;
    bool open = false;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct follower *follower = &command->followers[channel];
        bool wanted = connected && !follower->closed && (command->flags & SPAWN_FOLLOW);
        if (wanted && !follower->call && !command->held_back) {
            struct read_request request = {command->id,       follower->channel, follower->offset,
                                           WORK_INLINE_BYTES, INIT_WAIT_FOREVER, true};
            follower->call = chunk_ask(guest_of(command), &request, on_followed, follower);
        }
        open = open || wanted || follower->call;
    }
    if (open || command->waking)
        return;
    command->following = false;
    if (!connected) {
        fail_for_lost_session(command);
        return;
    }
    struct buffer message = {0};
    wire_begin(&message, INIT_WAIT, 0);
    wire_put_string(&message, command->id);
    wire_put_u64(&message, INIT_WAIT_FOREVER);
    (void)guest_ask(guest_of(command), &message, NULL, on_ended, command);
}

static void on_followed(void *context, struct wire_reader *answer, const struct error *err)
{
    struct follower *follower = context;
    struct command *command = follower->command;
    struct buffer *unsent = &follower->unsent;
    struct chunk chunk =
        err ? (struct chunk){follower->offset, true} : chunk_get(answer, follower->offset);
    /* An init that answered with nothing, again and again, would keep the loop spinning. */
    follower->closed = chunk.closed || !chunk.size;
    uint64_t dropped_bytes = chunk.offset - follower->offset;
    follower->offset = chunk.offset + chunk.size;
    buffer_append(unsent, chunk.data, chunk.size);
    enum text_encoding encoding = command->outcome.settings.encoding;
    size_t size = unsent->size;
    if (encoding == TEXT_UTF8 && !follower->closed)
        size -= utf8_unfinished_tail(unsent->data, size);
    if ((size || dropped_bytes) && (command->flags & SPAWN_FOLLOW) &&
        !command->events->on_output(command->context, channel_names[follower->channel],
                                    text_encode(unsent->data, size, encoding), dropped_bytes))
        command->held_back = true;
    buffer_consume(unsent, size);
    follower->call = NULL;
    follow(command);
}

static void on_started(void *context, struct wire_reader *answer, const struct error *err)
{
    struct command *command = context;
    if (err) {
        fail(command, err);
        return;
    }
    command->events->on_start(command->context, command->id, init_get_report(answer).pid);
    command->following = true;
    follow(command);
}

static void on_session_ready(void *context, const struct error *err)
{
    struct command *command = context;
    if (!err && command->cancelled && !command->failed)
        command->failed = error_set(&command->err, -ECANCELED, "run the command") < 0;
    if (command->failed) {
        finish(command);
    } else if (err) {
        fail(command, err);
    } else {
        command->spawned = true;
        lifecycle_open_result(command->session);
        (void)guest_ask(guest_of(command), &command->spawn, &command->fds,
                        command->outcome.settings.stream ? on_started : on_ended, command);
        if (command->outcome.settings.stream && !(command->flags & SPAWN_FOLLOW))
            guest_hold(guest_of(command), command->id, command->flags);
    }
}

static uint32_t spawn_flags(const struct command *command, const struct command_request *request)
{
    return SPAWN_HOLD | (request->lasting_id ? 0 : SPAWN_ATTACHED) |
           (request->only_follow ? SPAWN_ONLY_KNOWN : 0) |
           (command->outcome.settings.stream ? SPAWN_ANSWER_AT_START | SPAWN_FOLLOW : 0);
}

static void prepare(void *context)
{
    struct command *command = context;
    command->failed =
        request_to_spawn(command->fields, command->program, command->id, command->first_flags,
                         &command->spawn, &command->fds, &command->err) < 0;
}

static void on_prepared(void *context)
{
    struct command *command = context;
    lifecycle_use(command->session, on_session_ready, command);
    session_release(command->session);
}

int command_start(struct session *session, const struct command_request *request,
                  const struct command_events *events, void *context, struct command **command,
                  struct error *err)
{
    int rc = request_check(request->fields, err);
    if (rc < 0)
        return rc;
    struct command *made = memory_alloc(sizeof(*made));
    made->session = session_hold(session);
    made->fields = json_incref(request->fields);
    made->events = events;
    made->context = context;
    made->outcome.settings = request_settings(request->fields);
    made->flags = made->first_flags = spawn_flags(made, request);
    request_make_id(request, made->id);
    made->program = program_hold(&session->spec);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        made->followers[channel] = (struct follower){made, channel};
    *command = made;
    work_sized(session->core->loop, request->size_bytes, prepare, on_prepared, made);
    return 0;
}

static void on_time_to_follow(void *context)
{
    struct command *command = context;
    command->held_back = false;
    command->waking = false;
    follow(command);
}

void command_want_output(struct command *command)
{
    if (!command->following || !command->held_back || command->waking)
        return;
    command->waking = true;
    work_defer(command->session->core->loop, on_time_to_follow, command);
}

void command_leave(struct command *command, bool cancel)
{
    command->cancelled = command->cancelled || cancel;
    command->flags &= ~(uint32_t)SPAWN_FOLLOW;
    if (!command->spawned || command->ended)
        return;
    if (cancel)
        guest_kill(guest_of(command), command->id, 0);
    if (command->outcome.settings.stream)
        guest_hold(guest_of(command), command->id,
                   command->flags & ~(uint32_t)SPAWN_ANSWER_AT_START);
    command_want_output(command);
}
