/* What all calls on a process share: waiting for the session, asking init, and being cancelled. */
#pragma once

#include "../sessions/lifecycle.h"
#include "hutch/core/process.h"

struct process_query {
    struct session *session;
    struct json_callback callback;
    char *id;
    json_t *fields;
    /* Runs once the session does, and must lead to query_finish(). */
    void (*ask)(struct process_query *query);
    struct guest_call *call;                        /* The one that a cancellation should hurry. */
    void (*on_cancel)(struct process_query *query); /* For a wait on anything else. */
    bool cancelled;
    /* For `ask` and what follows it. */
    struct buffer bytes;
    uint64_t offset;
    void *state;
};

/* `id` and `fields` may be NULL. */
struct process_query *query_start(struct session *session, const char *id, json_t *fields,
                                  void (*ask)(struct process_query *query),
                                  struct json_callback callback);

/* Takes the reply, and frees the query. */
void query_finish(struct process_query *query, json_t *reply, const struct error *err);

/* A request about the query's process. */
struct buffer query_message(const struct process_query *query, enum init_type type);

/* Takes the message. The callback's context is the query. */
void query_ask(struct process_query *query, struct buffer *message,
               void (*on_answer)(void *context, struct wire_reader *answer,
                                 const struct error *err));

/* Asks for the process's report, after waiting that long for its end. */
void query_ask_report(struct process_query *query, uint64_t wait_ms,
                      void (*on_answer)(void *context, struct wire_reader *answer,
                                        const struct error *err));

/* The field `wait_ms`, or 0 once it is cancelled. */
uint64_t query_wait_ms(const struct process_query *query);

/* The page of `all` that its fields ask for. The cursor is the `key` of the last item given. If
 * that item has gone since, so have most before it, and the list starts again. */
json_t *query_page(const struct process_query *query, const json_t *all, const char *plural,
                   const char *key);
