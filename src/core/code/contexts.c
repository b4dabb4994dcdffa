#include "contexts.h"

#include "../processes/query.h"
#include "hutch/base/memory.h"
#include "hutch/core/context.h"

#include <string.h>

/* In the record of a context that has no state to lose, since it was defined or restarted. */
#define FRESH "fresh"

const struct field context_list_fields[] = {
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = CONTEXT_NAME_SIZE},
    {0},
};

static bool contexts_has(const struct session *session, const char *name)
{
    return json_object_get(session->contexts, name);
}

static const char *part_of(const struct session *session, const char *name, const char *part)
{
    return fields_string(json_object_get(session->contexts, name), part, "");
}

static void record(struct session *session, const struct code_target *target, const char *cell_id)
{
    if (!session->contexts)
        session->contexts = json_object();
    (void)json_object_set_new(session->contexts, target->context,
                              json_pack("{ss ss ss*}", "language", target->language, "user",
                                        target->user, CONTEXT_FIRST_CELL, cell_id));
    session_save_or_log(session);
}

bool contexts_claim(struct session *session, const struct code_target *target, const char *cell_id)
{
    if (!contexts_has(session, target->context))
        record(session, target, cell_id);
    return !*part_of(session, target->context, CONTEXT_FIRST_CELL) &&
           !fields_get(json_object_get(session->contexts, target->context), FRESH);
}

void contexts_confirm(struct session *session, const struct code_target *target)
{
    if (strcmp(part_of(session, target->context, "language"), target->language) != 0 ||
        strcmp(part_of(session, target->context, "user"), target->user) != 0)
        record(session, target, NULL);
    json_t *known = json_object_get(session->contexts, target->context);
    (void)json_object_del(known, CONTEXT_FIRST_CELL);
    if (json_object_del(known, FRESH) == 0)
        session_save_or_log(session);
}

const char *contexts_workdir(const struct session *session, const char *name)
{
    return fields_string(json_object_get(session->contexts, name), "workdir",
                         session->spec.workdir);
}

static bool forget(struct session *session, const char *name)
{
    if (json_object_del(session->contexts, name) < 0)
        return false;
    session_save_or_log(session);
    return true;
}

void contexts_let_go(struct session *session, const char *name, const char *cell_id)
{
    if (strcmp(part_of(session, name, CONTEXT_FIRST_CELL), cell_id) == 0)
        (void)forget(session, name);
}

int contexts_check_room(const struct session *session, const char *name, struct error *err)
{
    if (contexts_has(session, name) || json_object_size(session->contexts) < INIT_MAX_CONTEXTS)
        return 0;
    return error_hint(err,
                      error_refuse(err, ERROR_QUOTA_EXCEEDED, "the session already has %d contexts",
                                   INIT_MAX_CONTEXTS),
                      "Delete some.");
}

int context_define(struct session *session, const char *name, const char *language,
                   const char *workdir, struct error *err)
{
    int rc = contexts_check_room(session, name, err);
    if (rc < 0)
        return rc;
    if (!session->contexts)
        session->contexts = json_object();
    (void)json_object_set_new(session->contexts, name,
                              json_pack("{ss ss ss sb}", "language", language, "user",
                                        session->spec.user, "workdir", workdir, FRESH, true));
    session_save_or_log(session);
    return 0;
}

void context_undefine(struct session *session, const char *name)
{
    if (session->phase < PHASE_ENDING)
        (void)forget(session, name);
}

json_t *context_definitions(const struct session *session)
{
    json_t *definitions = json_object();
    const char *name = NULL;
    const json_t *known = NULL;
    json_object_foreach (session->contexts, name, known)
        (void)json_object_set_new(definitions, name,
                                  json_pack("{ss ss}", "language",
                                            fields_string(known, "language", ""), "workdir",
                                            contexts_workdir(session, name)));
    return definitions;
}

static void add_entry(json_t *by_name, const struct context_report *report)
{
    static const char *const states[CONTEXT_STATE_COUNT] = {"idle", "busy", "lost"};
    (void)json_object_set_new(
        by_name, report->identity.context,
        json_pack("{so so so ss so sI sI}", "name", text_string(report->identity.context),
                  "language", text_string(report->identity.language), "user",
                  text_string(report->identity.user), "state", states[report->state], "pid",
                  report->pid ? json_integer(report->pid) : json_null(), "execution_count",
                  (json_int_t)report->execution_count, "queued", (json_int_t)report->queued));
}

/* The entry whose name is the first after that one, or NULL. */
static json_t *next_after(json_t *by_name, const char *after)
{
    const char *least = NULL;
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach (by_name, name, entry)
        if (strcmp(name, after) > 0 && (!least || strcmp(name, least) < 0))
            least = name;
    return least ? json_object_get(by_name, least) : NULL;
}

static json_t *make_page(json_t *by_name, const json_t *fields)
{
    const char *cursor = fields_string(fields, "cursor", "");
    size_t limit = (size_t)fields_integer(fields, "limit", LIST_DEFAULT_ITEMS);
    json_t *page = json_array();
    json_t *entry = NULL;
    while ((entry = next_after(by_name, cursor)) && json_array_size(page) < limit) {
        (void)json_array_append(page, entry);
        cursor = fields_string(entry, "name", "");
    }
    return json_pack("{so ss?}", "contexts", page, "next_cursor", entry ? cursor : NULL);
}

static void on_list(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    /* An init from before there were contexts has none. */
    if (err && err->code != ERROR_UNSUPPORTED) {
        query_finish(query, NULL, err);
        return;
    }
    json_auto_t *by_name = json_object();
    const char *name = NULL;
    const json_t *known = NULL;
    json_object_foreach (query->session->contexts, name, known)
        add_entry(by_name,
                  &(struct context_report){{name, fields_string(known, "language", ""),
                                            fields_string(known, "user", "")},
                                           fields_get(known, FRESH) ? CONTEXT_IDLE : CONTEXT_LOST});
    uint32_t count = err ? 0 : wire_get_u32(answer);
    for (uint32_t i = 0; i < count && i < INIT_MAX_CONTEXTS; i++) {
        struct context_report report = init_get_context(answer);
        add_entry(by_name, &report);
    }
    query_finish(query, make_page(by_name, query->fields), NULL);
}

static void ask_for_list(struct process_query *query)
{
    struct buffer message = {0};
    wire_begin(&message, INIT_CONTEXTS, 0);
    query_ask(query, &message, on_list);
}

struct process_query *context_list(struct session *session, const char *id, json_t *fields,
                                   struct json_callback callback)
{
    return query_start(session, id, fields, ask_for_list, callback);
}

/* The query's `bytes` are the name, and its `offset` says whether the record had it. */
static void on_answer(void *context, struct wire_reader *answer, const struct error *err)
{
    (void)answer;
    struct process_query *query = context;
    query_finish(query, NULL, err && !(err->code == ERROR_NOT_FOUND && query->offset) ? err : NULL);
}

static void ask_about(struct process_query *query, enum init_type type,
                      void (*on_done)(void *context, struct wire_reader *answer,
                                      const struct error *err))
{
    struct buffer message = {0};
    wire_begin(&message, type, 0);
    wire_put_string(&message, buffer_text(&query->bytes));
    (void)guest_ask(&query->session->guest, &message, NULL, on_done, query);
}

static void ask_to_interrupt(struct process_query *query)
{
    query->offset = contexts_has(query->session, buffer_text(&query->bytes));
    ask_about(query, INIT_INTERRUPT, on_answer);
}

/* The result of a cell that the deletion cut short has put the name back. */
static void on_deleted(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    (void)forget(query->session, buffer_text(&query->bytes));
    on_answer(query, answer, err);
}

static void ask_to_delete(struct process_query *query)
{
    query->offset = forget(query->session, buffer_text(&query->bytes));
    ask_about(query, INIT_DELETE_CONTEXT, on_deleted);
}

static void on_restarted(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    json_t *known = json_object_get(query->session->contexts, buffer_text(&query->bytes));
    if (known && (!err || err->code == ERROR_NOT_FOUND)) {
        (void)json_object_set_new(known, FRESH, json_true());
        session_save_or_log(query->session);
    }
    on_answer(query, answer, err);
}

static void ask_to_restart(struct process_query *query)
{
    query->offset = contexts_has(query->session, buffer_text(&query->bytes));
    ask_about(query, INIT_DELETE_CONTEXT, on_restarted);
}

static struct process_query *start(struct session *session, const char *name,
                                   void (*ask)(struct process_query *query),
                                   struct json_callback callback)
{
    struct process_query *query = query_start(session, NULL, NULL, ask, callback);
    /* One byte more than a name can have is enough for it not to be found. */
    buffer_append(&query->bytes, name, strnlen(name, CONTEXT_NAME_SIZE));
    return query;
}

struct process_query *context_interrupt(struct session *session, const char *id, json_t *fields,
                                        struct json_callback callback)
{
    (void)fields;
    return start(session, id, ask_to_interrupt, callback);
}

struct process_query *context_delete(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    (void)fields;
    return start(session, id, ask_to_delete, callback);
}

struct process_query *context_restart(struct session *session, const char *id, json_t *fields,
                                      struct json_callback callback)
{
    (void)fields;
    return start(session, id, ask_to_restart, callback);
}
