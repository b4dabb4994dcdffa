/* A task's listeners. Init holds a process back for one follower, so they share one feed, which
 * goes at the pace of the slowest. */
#include "../commands/follow.h"
#include "../sessions/lifecycle.h"
#include "hutch/base/memory.h"
#include "records.h"
#include "search.h"

#include <stdio.h>
#include <string.h>

struct feed {
    struct list
        link; /* In the session, for as long as it has listeners and its hold on the task. */
    struct session *session;
    char id[ID_SIZE];
    struct list listeners;
    size_t listener_count;
    bool has_gap;
    /* It waits for one of these two at any time: a report, or the end of the output. */
    struct guest_call *call;
    struct follow *follow;
};

struct task_listener {
    struct list link;
    struct session *session;          /* Until it has joined a feed. */
    const struct task_events *events; /* NULL if it left before that. */
    void *context;
    struct feed *feed;
    json_t *record; /* Until it is told of the start. */
    bool full;
};

static struct task_listener *listener_at(struct list *link)
{
    return container_of(link, struct task_listener, link);
}

static void free_listener(struct task_listener *listener)
{
    list_remove(&listener->link);
    json_decref(listener->record);
    free(listener);
}

static void end_listener(struct task_listener *listener, const json_t *record,
                         const struct error *err)
{
    if (listener->events)
        listener->events->on_end(listener->context, record, err);
    free_listener(listener);
}

static void tell_of_start(struct task_listener *listener)
{
    json_auto_t *record = take_ptr(&listener->record);
    listener->events->on_start(listener->context, record);
}

/* A later feed of the same task has a hold of its own, so this is done only once. */
static void let_go(struct feed *feed)
{
    if (list_empty(&feed->link))
        return;
    list_remove(&feed->link);
    guest_hold(&feed->session->guest, feed->id, 0);
}

static void finish(struct feed *feed, const json_t *record, const struct error *err)
{
    let_go(feed);
    list_each (link, &feed->listeners)
        end_listener(listener_at(link), record, err);
    session_release(feed->session);
    free(feed);
}

static void ask_for_report(struct feed *feed, uint64_t wait_ms,
                           void (*on_answer)(void *context, struct wire_reader *answer,
                                             const struct error *err))
{
    struct buffer message = {0};
    wire_begin(&message, INIT_WAIT, 0);
    wire_put_string(&message, feed->id);
    wire_put_u64(&message, wait_ms);
    feed->call = guest_ask(&feed->session->guest, &message, NULL, on_answer, feed);
}

static void on_ended(void *context, struct wire_reader *answer, const struct error *err)
{
    struct feed *feed = context;
    struct process_report report = err ? (struct process_report){0} : init_get_report(answer);
    struct error failure;
    if (!err && (answer->failed || report.status == PROCESS_RUNNING)) {
        answer->failed = true;
        (void)error_refuse(&failure, ERROR_SESSION_CRASHED, "the session's init has gone wrong");
        err = &failure;
    }
    /* Otherwise what the listeners hear would depend on how quickly the session went. */
    bool was_cut_short = feed->has_gap || (report.status == PROCESS_CANCELLED &&
                                           feed->session->phase >= PHASE_STOPPING);
    if (!err && was_cut_short && lifecycle_explain_loss(feed->session, &failure) < 0)
        err = &failure;
    json_auto_t *record = err ? NULL : records_describe(feed->id, &report);
    finish(feed, record, err);
}

static void on_output_ended(void *context)
{
    struct feed *feed = context;
    struct error err;
    feed->follow = NULL;
    if (!feed->listener_count) {
        finish(feed, NULL, NULL);
    } else if (feed->session->guest.link) {
        ask_for_report(feed, INIT_WAIT_FOREVER, on_ended);
    } else {
        (void)lifecycle_explain_loss(feed->session, &err);
        finish(feed, NULL, &err);
    }
}

static bool all_have_room(const struct feed *feed)
{
    list_each (link, &feed->listeners)
        if (listener_at(link)->full)
            return false;
    return true;
}

/* Bytes are dropped only while the session stops, which the listeners are told in place of what
 * follows the gap. */
static bool on_output(void *context, const char *channel, json_t *data, uint64_t dropped_bytes)
{
    struct feed *feed = context;
    json_auto_t *taken = data;
    feed->has_gap = feed->has_gap || dropped_bytes;
    if (feed->has_gap)
        return true;
    list_each (link, &feed->listeners) {
        struct task_listener *listener = listener_at(link);
        listener->full = !listener->events->on_output(listener->context, channel, taken);
    }
    return all_have_room(feed);
}

static void follow_from(struct feed *feed, uint64_t stdout_offset, uint64_t stderr_offset)
{
    static const struct command_settings settings = {.encoding = TEXT_BASE64};
    static const struct command_events events = {.on_output = on_output};
    feed->follow = follow_start(&(struct follow_options){feed->session,
                                                         feed->id,
                                                         &settings,
                                                         &events,
                                                         feed,
                                                         on_output_ended,
                                                         feed,
                                                         {stdout_offset, stderr_offset}});
    list_each (link, &feed->listeners)
        tell_of_start(listener_at(link));
}

/* Only a report from after the hold gives offsets whose bytes are sure to be there. */
static void on_held(void *context, struct wire_reader *answer, const struct error *err)
{
    struct feed *feed = context;
    feed->call = NULL;
    if (err || !feed->listener_count) {
        finish(feed, NULL, err);
        return;
    }
    struct process_report report = init_get_report(answer);
    follow_from(feed, report.output[CHANNEL_STDOUT].total_bytes,
                report.output[CHANNEL_STDERR].total_bytes);
}

static struct feed *new_feed(struct session *session, const char *id)
{
    struct feed *feed = memory_alloc(sizeof(*feed));
    feed->session = session_hold(session);
    (void)snprintf(feed->id, sizeof(feed->id), "%s", id);
    list_init(&feed->listeners);
    list_append(&session->feeds, &feed->link);
    return feed;
}

static struct feed *find_feed(const struct session *session, const char *id)
{
    list_each (link, &session->feeds)
        if (strcmp(container_of(link, struct feed, link)->id, id) == 0)
            return container_of(link, struct feed, link);
    return NULL;
}

static void join(struct task_listener *listener, struct feed *feed)
{
    listener->feed = feed;
    list_append(&feed->listeners, &listener->link);
    feed->listener_count++;
}

static void on_started(void *context, json_t *record, const struct error *err)
{
    struct task_listener *listener = context;
    const char *id = fields_string(record, "id", NULL);
    listener->record = record;
    if (!err && !listener->events)
        guest_hold(&listener->session->guest, id, 0);
    if (err || !listener->events) {
        end_listener(listener, NULL, err);
        return;
    }
    join(listener, new_feed(listener->session, id));
    follow_from(listener->feed, 0, 0);
}

static void on_found(void *context, json_t *record, const struct error *err)
{
    struct task_listener *listener = context;
    const char *id = fields_string(record, "id", "");
    struct feed *feed = find_feed(listener->session, id);
    struct error refusal;
    listener->record = record;
    if (feed && feed->listener_count >= TASK_MAX_LISTENERS &&
        error_refuse(&refusal, ERROR_QUOTA_EXCEEDED, "the process already has %d listeners",
                     TASK_MAX_LISTENERS) < 0)
        err = &refusal;
    if (err || !listener->events) {
        end_listener(listener, NULL, err);
        return;
    }
    if (!feed) {
        feed = new_feed(listener->session, id);
        guest_hold(&feed->session->guest, id, SPAWN_HOLD | SPAWN_FOLLOW);
        ask_for_report(feed, 0, on_held);
    }
    bool has_begun = feed->listener_count && !listener_at(feed->listeners.next)->record;
    join(listener, feed);
    if (has_begun)
        tell_of_start(listener);
}

static struct task_listener *new_listener(struct session *session, const struct task_events *events,
                                          void *context)
{
    struct task_listener *listener = memory_alloc(sizeof(*listener));
    *listener = (struct task_listener){.session = session, .events = events, .context = context};
    list_init(&listener->link);
    return listener;
}

int task_start(struct session *session, const struct command_request *request,
               const struct task_options *options, const struct task_events *events, void *context,
               struct task_listener **listener, struct error *err)
{
    auto_free struct task_listener *made = new_listener(session, events, context);
    int rc =
        records_start(session, request, options, (struct json_callback){on_started, made}, err);
    if (rc == 0)
        *listener = take_ptr(&made);
    return rc;
}

struct task_listener *task_listen(struct session *session, json_t *selector,
                                  const struct task_events *events, void *context)
{
    struct task_listener *listener = new_listener(session, events, context);
    (void)search_task(session, selector, (struct json_callback){on_found, listener});
    return listener;
}

static void go_on(const struct feed *feed)
{
    if (feed && feed->follow && all_have_room(feed))
        follow_want_output(feed->follow);
}

void task_want_output(struct task_listener *listener)
{
    listener->full = false;
    go_on(listener->feed);
}

void task_leave(struct task_listener *listener)
{
    struct feed *feed = listener->feed;
    listener->events = NULL;
    if (!feed)
        return;
    free_listener(listener);
    if (--feed->listener_count) {
        go_on(feed);
        return;
    }
    let_go(feed);
    if (feed->follow)
        follow_leave(feed->follow);
    else
        guest_hurry(&feed->session->guest, feed->call);
}
