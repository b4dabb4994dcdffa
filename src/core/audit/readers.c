/* Pages and followers. Each reader has a position and takes its events from the database, so a slow
 * one costs no memory and misses nothing. They take turns on one thread, a slice of the log at a
 * time, so that a long scan holds up neither the thread pool nor another reader. */
#include "filter.h"
#include "hutch/base/memory.h"
#include "hutch/core/events.h"
#include "hutch/core/work.h"

#include <string.h>

enum { SLICE_IDS = 20000, FOLLOW_PAGE_EVENTS = 32 };

enum reader_state { READER_RESTING, READER_WAITING, READER_READING, READER_CLOSED };

struct events_reader {
    struct audit *audit;
    struct list turn;
    struct list follower;
    enum reader_state state;
    char tenant[TENANT_NAME_SIZE]; /* The caller's. */
    struct json_callback callback;
    struct filter filter; /* Its start is the position. */
    int64_t back_id;      /* While it counts back from the end, the next id to look at. */
    bool follows;
    bool answered;
    size_t limit;
    uint64_t awaited_count; /* Of events to be written before its first turn. */
    struct event_mark head; /* As its turn began. */
    json_t *events;
    int rc;
    struct error err;
};

static void on_row(void *context, const struct event_row *row)
{
    struct events_reader *reader = context;
    (void)json_array_append_new(reader->events, audit_describe_row(row));
    reader->filter.after_id = row->id;
}

static const char *or_any(const char *text)
{
    return *text ? text : NULL;
}

static bool is_full(const struct events_reader *reader)
{
    return json_array_size(reader->events) == reader->limit;
}

static struct event_query query_of(const struct filter *filter)
{
    return (struct event_query){.after_id = filter->after_id,
                                .tenant = or_any(filter->tenant),
                                .session_id = or_any(filter->session_id),
                                .type = or_any(filter->type)};
}

static void on_row_counted(void *context, const struct event_row *row)
{
    struct events_reader *reader = context;
    if (!--reader->filter.last_count)
        reader->filter.after_id = row->id - 1;
}

/* Looks for the first of the last events, one slice nearer to the start each time. */
static void count_back(struct events_reader *reader)
{
    struct filter *filter = &reader->filter;
    struct event_query query = query_of(filter);
    query.newest_first = true;
    query.limit = filter->last_count;
    query.last_id = reader->back_id ? reader->back_id : reader->head.id;
    reader->back_id = query.last_id - SLICE_IDS;
    if (reader->back_id > query.after_id)
        query.after_id = reader->back_id;
    reader->rc = event_store_list(reader->audit->store, &query,
                                  (struct event_visitor){on_row_counted, reader}, &reader->err);
    if (reader->back_id <= filter->after_id)
        filter->last_count = 0;
}

static void read_slice(void *context)
{
    struct events_reader *reader = context;
    struct filter *filter = &reader->filter;
    struct event_store *store = reader->audit->store;
    if (filter->start == START_NOW)
        filter->after_id = reader->head.id;
    if (filter->start == START_AT_TIME)
        reader->rc = event_store_seek(store, filter->time_ms, reader->head.id, &filter->after_id,
                                      &reader->err);
    filter->start = START_AFTER_ID;
    if (reader->rc >= 0 && filter->last_count)
        count_back(reader);
    if (reader->rc < 0 || filter->last_count || filter->after_id >= reader->head.id)
        return;
    int64_t slice_end = filter->after_id + SLICE_IDS;
    struct event_query query = query_of(filter);
    query.last_id = slice_end < reader->head.id ? slice_end : reader->head.id;
    query.limit = (int64_t)(reader->limit - json_array_size(reader->events));
    reader->rc =
        event_store_list(store, &query, (struct event_visitor){on_row, reader}, &reader->err);
    if (!is_full(reader))
        filter->after_id = query.last_id;
}

/* An expiry during its turn may have taken events from under it. It must then go on to the event
 * that accounts for them, or the log would seem to have a hole. */
static bool is_at_end(const struct events_reader *reader)
{
    const struct audit *audit = reader->audit;
    return reader->filter.after_id >= reader->head.id && !audit->expiring &&
           audit->expiry_id <= reader->head.id;
}

static json_t *take_page(struct events_reader *reader)
{
    bool more = reader->follows || !is_at_end(reader);
    json_t *page =
        json_pack("{so so}", "events", reader->events, "next_cursor",
                  more ? json_sprintf("%lld", (long long)reader->filter.after_id) : json_null());
    reader->events = json_array();
    if (reader->filter.may_see_all)
        (void)json_object_set_new(
            page, "head",
            json_pack("{sI ss}", "id", (json_int_t)reader->head.id, "hash", reader->head.hash));
    return page;
}

static bool has_page(const struct events_reader *reader)
{
    if (reader->filter.last_count)
        return false;
    if (reader->follows)
        return !reader->answered || json_array_size(reader->events);
    return is_full(reader) || is_at_end(reader);
}

static void wait_for_turn(struct events_reader *reader)
{
    reader->state = READER_WAITING;
    list_append(&reader->audit->readers, &reader->turn);
}

static void reader_free(struct events_reader *reader)
{
    json_decref(reader->events);
    free(reader);
}

static void on_slice_read(void *context)
{
    struct events_reader *reader = context;
    struct audit *audit = reader->audit;
    bool failed = reader->rc < 0;
    if (reader->state == READER_CLOSED) {
        reader_free(reader);
    } else if (failed || has_page(reader)) {
        struct error err = reader->err;
        reader->state = READER_RESTING;
        reader->answered = true;
        reader->callback.on_done(reader->callback.context, failed ? NULL : take_page(reader),
                                 failed ? &err : NULL);
    } else {
        wait_for_turn(reader);
    }
    audit->reading = false;
    audit_serve_readers(audit);
}

/* While the log cannot be written, readers get what there is. */
static bool is_ready(const struct events_reader *reader)
{
    struct audit *audit = reader->audit;
    if (audit->expiring)
        return false;
    if (reader->answered)
        return reader->filter.after_id < audit->head.id;
    if (audit->written_count >= reader->awaited_count || audit->failing)
        return true;
    audit_write_now(audit);
    return false;
}

void audit_serve_readers(struct audit *audit)
{
    list_each (link, &audit->readers) {
        struct events_reader *reader = container_of(link, struct events_reader, turn);
        if (audit->reading)
            return;
        if (!is_ready(reader))
            continue;
        list_remove(link);
        audit->reading = true;
        reader->state = READER_READING;
        reader->head = audit->head;
        work_start(audit->core->loop, read_slice, on_slice_read, reader);
    }
}

static int check_room(const struct audit *audit, const char *tenant, struct error *err)
{
    int all = 0;
    int own = 0;
    list_each (link, &audit->followers) {
        all++;
        own += strcmp(container_of(link, struct events_reader, follower)->tenant, tenant) == 0;
    }
    if (own >= EVENTS_MAX_FOLLOWERS_IN_A_TENANT)
        return error_refuse(err, ERROR_QUOTA_EXCEEDED,
                            "the tenant has %d event streams, the most that it may", own);
    if (all >= EVENTS_MAX_FOLLOWERS)
        return error_refuse(err, ERROR_NO_CAPACITY,
                            "the host has %d event streams, the most that it may", all);
    return 0;
}

/* Nobody is shown an id before it is synced, so a later one is of another log. The stream would
 * pass over every event up to it in silence. */
static int check_start(const struct audit *audit, const struct filter *filter, struct error *err)
{
    if (filter->after_id <= audit->head.id)
        return 0;
    int rc = error_refuse(err, ERROR_INVALID_ARGUMENT, "there is no event %lld to follow from",
                          (long long)filter->after_id);
    return error_hint(err, rc, "If the log was restored or replaced, give since a time instead.");
}

int events_open(struct core *core, const struct actor *actor, const json_t *query,
                struct json_callback callback, struct events_reader **reader, struct error *err)
{
    struct audit *audit = core->audit;
    auto_free struct events_reader *made = memory_alloc(sizeof(*made));
    made->follows = fields_boolean(query, "follow", false);
    int rc = filter_make(core, actor, query, &made->filter, err);
    if (rc == 0 && made->follows)
        rc = check_start(audit, &made->filter, err);
    if (rc == 0 && made->follows)
        rc = check_room(audit, actor->tenant, err);
    if (rc < 0)
        return rc;
    made->audit = audit;
    made->callback = callback;
    memcpy(made->tenant, actor->tenant, sizeof(made->tenant));
    made->limit = made->follows ? FOLLOW_PAGE_EVENTS
                                : (size_t)fields_integer(query, "limit", LIST_DEFAULT_ITEMS);
    made->awaited_count = audit->queued_count;
    made->events = json_array();
    list_init(&made->follower);
    if (made->follows)
        list_append(&audit->followers, &made->follower);
    *reader = take_ptr(&made);
    events_want_more(*reader);
    return 0;
}

void events_want_more(struct events_reader *reader)
{
    if (reader->state != READER_RESTING)
        return;
    wait_for_turn(reader);
    audit_serve_readers(reader->audit);
}

void events_close(struct events_reader *reader)
{
    list_remove(&reader->follower);
    list_remove(&reader->turn);
    if (reader->state == READER_READING)
        reader->state = READER_CLOSED;
    else
        reader_free(reader);
}
