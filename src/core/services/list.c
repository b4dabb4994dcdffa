/* The states of a session's services, as its init tells them. */
#include "hutch/core/service.h"

#include "../processes/query.h"
#include "definition.h"
#include "hutch/data/text.h"

const struct field service_list_fields[] = {
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = SERVICE_MAX_NAME_BYTES},
    {"resume", FIELD_BOOLEAN},
    {0},
};

static const char *const state_names[SERVICE_STATE_COUNT] = {
    [SERVICE_WAITING] = "waiting", [SERVICE_STARTING] = "starting",
    [SERVICE_READY] = "ready",     [SERVICE_RESTARTING] = "restarting",
    [SERVICE_EXITED] = "exited",   [SERVICE_FAILED] = "failed",
};

static json_t *describe(struct wire_reader *answer)
{
    struct service_report report = init_get_service_report(answer);
    return json_pack("{so ss sI so so so}", "name", text_string(report.name), "state",
                     state_names[report.state], "restarts", (json_int_t)report.restarts,
                     "process_id", text_string(*report.process_id ? report.process_id : NULL),
                     "pid", report.pid ? json_integer(report.pid) : json_null(), "last_failure",
                     text_string(*report.failure ? report.failure : NULL));
}

static void on_list(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    json_auto_t *all = json_array();
    for (uint32_t left = err ? 0 : wire_get_u32(answer); left && !answer->failed; left--)
        (void)json_array_append_new(all, describe(answer));
    query_finish(query, err ? NULL : query_page(query, all, "services", "name"), err);
}

/* A session with none may have an init that does not know the request. */
static void ask_for_list(struct process_query *query)
{
    if (!json_array_size(query->session->spec.services)) {
        query_finish(query, query_page(query, NULL, "services", "name"), NULL);
        return;
    }
    struct buffer message = {0};
    wire_begin(&message, INIT_SERVICES, 0);
    query_ask(query, &message, on_list);
}

struct process_query *service_list(struct session *session, const char *id, json_t *fields,
                                   struct json_callback callback)
{
    return query_start(session, id, fields, ask_for_list, callback);
}
