#include "query.h"

#include "hutch/base/memory.h"

#include <string.h>

void query_finish(struct process_query *query, json_t *reply, const struct error *err)
{
    query->callback.on_done(query->callback.context, reply, err);
    lifecycle_unuse(query->session);
    buffer_free(&query->bytes);
    json_decref(query->fields);
    free(query->id);
    free(query);
}

static void on_session_ready(void *context, const struct error *err)
{
    struct process_query *query = context;
    struct error failure;
    if (!err && query->id && !id_matches(query->id, PROCESS_ID_PREFIX)) {
        (void)error_refuse(&failure, ERROR_NOT_FOUND, "the session has no process \"%s\"",
                           query->id);
        err = &failure;
    }
    if (err)
        query_finish(query, NULL, err);
    else
        query->ask(query);
}

struct process_query *query_start(struct session *session, const char *id, json_t *fields,
                                  void (*ask)(struct process_query *query),
                                  struct json_callback callback)
{
    struct process_query *query = memory_alloc(sizeof(*query));
    *query = (struct process_query){session, callback, memory_strdup(id), json_incref(fields), ask};
    lifecycle_use(session, on_session_ready, query);
    return query;
}

struct buffer query_message(const struct process_query *query, enum init_type type)
{
    struct buffer message = {0};
    wire_begin(&message, type, 0);
    wire_put_string(&message, query->id);
    return message;
}

void query_ask(struct process_query *query, struct buffer *message,
               void (*on_answer)(void *context, struct wire_reader *answer,
                                 const struct error *err))
{
    query->call = guest_ask(&query->session->guest, message, NULL, on_answer, query);
}

void query_ask_report(struct process_query *query, uint64_t wait_ms,
                      void (*on_answer)(void *context, struct wire_reader *answer,
                                        const struct error *err))
{
    struct buffer message = query_message(query, INIT_WAIT);
    wire_put_u64(&message, wait_ms);
    query_ask(query, &message, on_answer);
}

uint64_t query_wait_ms(const struct process_query *query)
{
    return query->cancelled ? 0 : (uint64_t)fields_integer(query->fields, "wait_ms", 0);
}

json_t *query_page(const struct process_query *query, const json_t *all, const char *plural,
                   const char *key)
{
    const char *cursor = fields_string(query->fields, "cursor", "");
    size_t limit = (size_t)fields_integer(query->fields, "limit", LIST_MAX_ITEMS);
    size_t at = 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        if (strcmp(fields_string(json_array_get(all, i), key, ""), cursor) == 0)
            at = i + 1;
    json_t *page = json_array();
    while (at < json_array_size(all) && json_array_size(page) < limit)
        (void)json_array_append(page, json_array_get(all, at++));
    return json_pack("{so sO?}", plural, page, "next_cursor",
                     at < json_array_size(all) ? json_object_get(json_array_get(all, at - 1), key)
                                               : NULL);
}

void process_query_cancel(struct process_query *query)
{
    query->cancelled = true;
    if (query->call)
        guest_hurry(&query->session->guest, query->call);
    else if (query->on_cancel)
        query->on_cancel(query);
}
