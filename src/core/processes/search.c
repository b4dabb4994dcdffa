#include "search.h"

#include "hutch/base/memory.h"
#include "hutch/data/text.h"
#include "query.h"
#include "records.h"

#include <assert.h>

static_assert((int)TASK_MAX_TAG_BYTES == INIT_MAX_TAG_BYTES, "init must take every tag");
static_assert((int)TASK_MAX_NOTE_BYTES == INIT_MAX_NOTE_BYTES, "init must take every note");

const struct field task_selector_fields[] = {
    {"pid", FIELD_INTEGER, .min = 0, .max = UINT32_MAX},
    {"tag", FIELD_STRING, .max = TASK_MAX_TAG_BYTES},
    {0},
};

static void ask(struct process_query *query, struct task_search search,
                void (*on_answer)(void *context, struct wire_reader *answer,
                                  const struct error *err))
{
    struct buffer message = {0};
    wire_begin(&message, INIT_FIND_TASK, 0);
    init_put_search(&message, &search);
    query_ask(query, &message, on_answer);
}

/* NULL if there is none. */
static json_t *read_found(struct wire_reader *answer, bool ended_too)
{
    const char *id = wire_get_string(answer);
    if (!*id)
        return NULL;
    struct process_report report = init_get_report(answer);
    struct task_label label = init_get_task(answer);
    if (!id_matches(id, PROCESS_ID_PREFIX))
        answer->failed = true;
    if (answer->failed || (report.status != PROCESS_RUNNING && !ended_too))
        return NULL;
    json_t *record = records_describe(id, &report);
    (void)json_object_set_new(record, "tag", text_string(*label.tag ? label.tag : NULL));
    (void)json_object_set_new(record, "note", text_string(label.note));
    return record;
}

/* The query's `offset` says whether one that has ended will do. */
static void on_found(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    json_t *record = err ? NULL : read_found(answer, query->offset);
    const char *tag = fields_string(query->fields, "tag", NULL);
    struct error missing;
    if (tag)
        (void)error_refuse(&missing, ERROR_NOT_FOUND, "no process has the tag \"%s\"", tag);
    else
        (void)error_refuse(&missing, ERROR_NOT_FOUND, "no process has the pid %u",
                           (uint32_t)fields_integer(query->fields, "pid", 0));
    query_finish(query, record, err || record ? err : &missing);
}

static void ask_for_one(struct process_query *query)
{
    const char *tag = fields_string(query->fields, "tag", NULL);
    struct error err;
    if (!tag == !fields_get(query->fields, "pid")) {
        (void)error_refuse(&err, ERROR_INVALID_ARGUMENT,
                           "exactly one of \"pid\" and \"tag\" is required");
        query_finish(query, NULL, &err);
        return;
    }
    uint32_t pid = (uint32_t)fields_integer(query->fields, "pid", 0);
    ask(query, (struct task_search){tag ? TASK_BY_TAG : TASK_BY_PID, pid, tag}, on_found);
}

struct process_query *task_find(struct session *session, json_t *selector,
                                struct json_callback callback)
{
    return query_start(session, NULL, selector, ask_for_one, callback);
}

struct process_query *search_task(struct session *session, json_t *selector,
                                  struct json_callback callback)
{
    struct process_query *query = task_find(session, selector, callback);
    query->offset = true;
    return query;
}

static void ask_for_next(struct process_query *query);

/* One at a time, since a note can fill half of a message. The query's `fields` are the list so far,
 * and its `offset` is the last pid. */
static void on_next(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    json_t *record = err ? NULL : read_found(answer, false);
    if (record) {
        query->offset = (uint64_t)fields_integer(record, "pid", 0);
        (void)json_array_append_new(query->fields, record);
    }
    if (record && json_array_size(query->fields) < INIT_MAX_PROCESSES && !query->cancelled)
        ask_for_next(query);
    else
        query_finish(query, err ? NULL : json_incref(query->fields), err);
}

static void ask_for_next(struct process_query *query)
{
    ask(query, (struct task_search){TASK_AFTER_PID, (uint32_t)query->offset}, on_next);
}

struct process_query *task_list(struct session *session, struct json_callback callback)
{
    json_auto_t *found = json_array();
    return query_start(session, NULL, found, ask_for_next, callback);
}
