#include "hutch/core/process.h"

#include "../sessions/lifecycle.h"
#include "chunk.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "result.h"

enum { MAX_WAIT_MS = 3600 * 1000 };

const struct field process_get_fields[] = {
    {"wait_ms", FIELD_INTEGER, .min = 0, .max = MAX_WAIT_MS},
    {0},
};

const struct field process_output_fields[] = {
    {"", FIELD_INCLUDE, .members = process_get_fields},
    {"channel", FIELD_CHOICE, .choices = channel_names},
    {"offset", FIELD_INTEGER, .min = 0, .max = 9007199254740991.0},
    {"encoding", FIELD_CHOICE, .choices = text_encoding_names},
    {0},
};

struct process_query {
    struct session *session;
    struct json_callback callback;
    char *id;
    void (*ask)(struct process_query *query);
    struct guest_call *call;
    bool cancelled;
    uint64_t wait_ms;
    enum channel channel;
    enum text_encoding encoding;
    uint64_t asked_offset;
    uint64_t offset; /* Of `bytes`. */
    struct buffer bytes;
};

static void finish(struct process_query *query, json_t *reply, const struct error *err)
{
    query->callback.on_done(query->callback.context, reply, err);
    lifecycle_unuse(query->session);
    buffer_free(&query->bytes);
    free(query->id);
    free(query);
}

static void on_report(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    json_t *reply = NULL;
    if (!err) {
        struct process_report report = init_get_report(answer);
        reply = json_pack("{ss sI so sI sI}", "id", query->id, "pid", (json_int_t)report.pid,
                          "started_at", text_time((int64_t)report.started_at_ms), "stdout_bytes",
                          (json_int_t)report.output[CHANNEL_STDOUT].total_bytes, "stderr_bytes",
                          (json_int_t)report.output[CHANNEL_STDERR].total_bytes);
        (void)json_object_update_new(reply, result_describe_ending(&report));
    }
    finish(query, reply, err);
}

static void ask_for_report(struct process_query *query)
{
    struct buffer message = {0};
    wire_begin(&message, INIT_WAIT, 0);
    wire_put_string(&message, query->id);
    wire_put_u64(&message, query->wait_ms);
    query->call = guest_ask(&query->session->guest, &message, NULL, on_report, query);
}

/* Text never starts or ends inside a character. What is left out at the start counts as dropped,
 * and what is left out at the end comes with the next read. */
static void on_chunk(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    struct buffer *bytes = &query->bytes;
    if (err) {
        finish(query, NULL, err);
        return;
    }
    struct chunk chunk = chunk_get(answer, query->offset + bytes->size);
    if (chunk.offset != query->offset + bytes->size) {
        size_t orphaned =
            query->encoding == TEXT_UTF8 ? utf8_orphaned_head(chunk.data, chunk.size) : 0;
        buffer_truncate(bytes, 0);
        query->offset = chunk.offset + orphaned;
        buffer_append(bytes, chunk.data + orphaned, chunk.size - orphaned);
    } else {
        buffer_append(bytes, chunk.data, chunk.size);
    }
    size_t size = bytes->size;
    if (query->encoding == TEXT_UTF8 && !chunk.closed)
        size -= utf8_unfinished_tail(bytes->data, size);
    if (!size && bytes->size && chunk.size && !query->cancelled) {
        query->ask(query);
        return;
    }
    finish(query,
           json_pack("{so sI sI sI sb}", "data", text_encode(bytes->data, size, query->encoding),
                     "offset", (json_int_t)query->offset, "next_offset",
                     (json_int_t)query->offset + (json_int_t)size, "dropped_bytes",
                     (json_int_t)(query->offset - query->asked_offset), "closed", chunk.closed),
           NULL);
}

static void ask_for_output(struct process_query *query)
{
    struct read_request request = {query->id, query->channel, query->offset + query->bytes.size,
                                   WIRE_MAX_DATA_BYTES, query->wait_ms};
    query->call = chunk_ask(&query->session->guest, &request, on_chunk, query);
}

static void on_session_ready(void *context, const struct error *err)
{
    struct process_query *query = context;
    struct error failure;
    if (!err && !id_matches(query->id, PROCESS_ID_PREFIX)) {
        (void)error_refuse(&failure, ERROR_NOT_FOUND, "the session has no process \"%s\"",
                           query->id);
        err = &failure;
    }
    if (query->cancelled)
        query->wait_ms = 0;
    if (err)
        finish(query, NULL, err);
    else
        query->ask(query);
}

static struct process_query *start(struct session *session, const char *id, const json_t *fields,
                                   void (*ask)(struct process_query *query),
                                   struct json_callback callback)
{
    struct process_query *query = memory_alloc(sizeof(*query));
    *query = (struct process_query){session, callback, memory_strdup(id), ask};
    query->wait_ms = (uint64_t)fields_integer(fields, "wait_ms", 0);
    query->channel = fields_choice(fields, "channel", channel_names, CHANNEL_STDOUT);
    query->encoding = fields_choice(fields, "encoding", text_encoding_names, TEXT_UTF8);
    query->offset = query->asked_offset = (uint64_t)fields_integer(fields, "offset", 0);
    lifecycle_use(session, on_session_ready, query);
    return query;
}

struct process_query *process_get(struct session *session, const char *id, const json_t *query,
                                  struct json_callback callback)
{
    return start(session, id, query, ask_for_report, callback);
}

struct process_query *process_output(struct session *session, const char *id, const json_t *query,
                                     struct json_callback callback)
{
    return start(session, id, query, ask_for_output, callback);
}

void process_query_cancel(struct process_query *query)
{
    query->cancelled = true;
    if (query->call)
        guest_hurry(&query->session->guest, query->call);
}
