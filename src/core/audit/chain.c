/* An event's form and its hash, which covers all that a reader is shown. Stored hashes depend on
 * every byte of that form, so it never changes. */
#include "hutch/data/text.h"
#include "log.h"

static const char *const names[EVENT_TEXT_COUNT] = {
    "type", "tenant", "session", "actor", "request_id", "trace_id", "data", "previous_hash", "hash",
};

/* With the texts before `end`. Takes `data`. */
static json_t *describe(const struct event_row *row, json_t *data, enum event_text end)
{
    json_t *event =
        json_pack("{sI so}", "id", (json_int_t)row->id, "time", text_time(row->time_ms));
    for (enum event_text i = 0; i < end; i++)
        (void)json_object_set_new_nocheck(event, names[i],
                                          i == EVENT_DATA ? data : text_string(row->texts[i]));
    return event;
}

/* Damaged data is shown as it is, and its hash then gives it away. */
json_t *audit_describe_row(const struct event_row *row)
{
    const char *text = row->texts[EVENT_DATA];
    json_t *data = json_loads(text, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    return describe(row, data ? data : json_pack("{so}", "damaged", text_string(text)),
                    EVENT_TEXT_COUNT);
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static struct buffer dump_without_newline(const json_t *value)
{
    struct buffer text = {0};
    text_dump(value, &text);
    buffer_truncate(&text, text.size - 1);
    return text;
}

int audit_append(struct event_store *store, struct event_mark *head,
                 const struct audit_entry *entry, json_t *data, struct error *err)
{
    const struct actor *actor = &entry->actor;
    struct event_mark next = {head->id + 1};
    auto_buffer struct buffer data_text = dump_without_newline(data);
    struct event_row row = {
        next.id,
        entry->time_ms,
        {entry->type, or_null(actor->tenant), or_null(actor->session_id), or_null(actor->id),
         or_null(actor->request_id), or_null(actor->trace_id), data_text.data, head->hash,
         next.hash},
    };
    json_auto_t *event = describe(&row, data, EVENT_HASH);
    auto_buffer struct buffer hashed = dump_without_newline(event);
    struct digest digest = digest_of(hashed.data, hashed.size);
    id_hex(next.hash, digest.bytes, sizeof(digest.bytes));
    int rc = event_store_append(store, &row, err);
    *head = next;
    return rc;
}
