#include "filter.h"

#include "hutch/base/clock.h"
#include "hutch/base/number.h"
#include "hutch/core/events.h"

#include <stdio.h>
#include <string.h>

static bool parse_id(const char *text, int64_t *id)
{
    uint64_t number = 0;
    if (number_parse(text, &number) < 0 || number > INT64_MAX / 2)
        return false;
    *id = (int64_t)number;
    return true;
}

static const char *since_rule(const char *text)
{
    int64_t value = 0;
    return parse_id(text, &value) || clock_parse(text, &value)
               ? NULL
               : "must be an event's id, or a time like 2030-01-31T12:00:00Z (write + as %2B)";
}

static const char *type_rule(const char *text)
{
    const char *rest = text + strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    return !*rest || strcmp(rest, "*") == 0
               ? NULL
               : "must be a type like exec.finished, or its start and a star, like exec.*";
}

const struct field events_query_fields[] = {
    {"since", FIELD_STRING, .max = 64, .rule = since_rule},
    {"session", FIELD_STRING, .min = 1, .max = 128},
    {"type", FIELD_STRING, .min = 1, .max = AUDIT_TYPE_SIZE - 1, .rule = type_rule},
    {"tenant", FIELD_STRING, .min = 1, .max = TENANT_NAME_SIZE - 1},
    {"last", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"follow", FIELD_BOOLEAN},
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = 32},
    {0},
};

static int choose_tenant(const struct actor *actor, const char *asked, struct filter *filter,
                         struct error *err)
{
    filter->may_see_all = auth_operates_host(actor);
    const char *tenant = asked ? asked : filter->may_see_all ? "*" : actor->tenant;
    int rc = auth_permit_tenant(actor, ACCESS_INFO, tenant, err);
    if (rc < 0)
        return rc;
    if (!filter->may_see_all || strcmp(tenant, "*") != 0)
        (void)snprintf(filter->tenant, sizeof(filter->tenant), "%s", tenant);
    return 0;
}

/* An id is not looked up, since events outlive a session's record and a run has none. */
static int choose_session(struct core *core, const struct actor *actor, const char *asked,
                          struct filter *filter, struct error *err)
{
    struct session *session = NULL;
    if (asked && !id_matches(asked, SESSION_ID_PREFIX)) {
        int rc = session_find(core, actor, ACCESS_READ, asked, &session, err);
        if (rc < 0)
            return rc;
    }
    const char *id = session ? session_id(session) : asked ? asked : actor->session_id;
    (void)snprintf(filter->session_id, sizeof(filter->session_id), "%s", id);
    session_release(session);
    if (actor->session_id[0] && strcmp(filter->session_id, actor->session_id) != 0)
        return error_refuse(err, ERROR_NOT_FOUND, "there is no session \"%s\"", asked);
    return 0;
}

static int choose_start(const json_t *query, struct filter *filter, struct error *err)
{
    const char *cursor = fields_string(query, "cursor", NULL);
    const char *since = fields_string(query, "since", NULL);
    if (cursor && !parse_id(cursor, &filter->after_id))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a cursor or Last-Event-ID must be an event's id");
    filter->last_count = cursor ? 0 : fields_integer(query, "last", 0);
    bool from_now = fields_boolean(query, "follow", false) && !filter->last_count;
    if (cursor || (since && parse_id(since, &filter->after_id)))
        filter->start = START_AFTER_ID;
    else if (since && clock_parse(since, &filter->time_ms))
        filter->start = START_AT_TIME;
    else
        filter->start = from_now ? START_NOW : START_AT_TIME;
    return 0;
}

int filter_make(struct core *core, const struct actor *actor, const json_t *query,
                struct filter *filter, struct error *err)
{
    *filter = (struct filter){.time_ms = INT64_MIN};
    (void)snprintf(filter->type, sizeof(filter->type), "%s", fields_string(query, "type", ""));
    int rc = choose_tenant(actor, fields_string(query, "tenant", NULL), filter, err);
    if (rc == 0)
        rc = choose_session(core, actor, fields_string(query, "session", NULL), filter, err);
    return rc < 0 ? rc : choose_start(query, filter, err);
}
