/* Reading a process's output by offset. The query's `bytes` begin at its `offset`. */
#include "../commands/chunk.h"
#include "../commands/result.h"
#include "hutch/base/utf8.h"
#include "query.h"

const struct field process_output_fields[] = {
    {"", FIELD_INCLUDE, .members = process_get_fields},
    {"channel", FIELD_CHOICE, .choices = channel_names},
    {"offset", FIELD_INTEGER, .min = 0, .max = PROCESS_MAX_OFFSET},
    {"encoding", FIELD_CHOICE, .choices = text_encoding_names},
    {0},
};

static void ask(struct process_query *query);

/* Text never starts or ends inside a character. What is left out at the start counts as dropped,
 * and what is left out at the end comes with the next read. */
static void on_chunk(void *context, struct wire_reader *answer, const struct error *err)
{
    struct process_query *query = context;
    struct buffer *bytes = &query->bytes;
    if (err) {
        query_finish(query, NULL, err);
        return;
    }
    enum text_encoding encoding =
        fields_choice(query->fields, "encoding", text_encoding_names, TEXT_UTF8);
    struct chunk chunk = chunk_get(answer, query->offset + bytes->size);
    size_t orphaned = 0;
    if (chunk.offset != query->offset + bytes->size) {
        orphaned = encoding == TEXT_UTF8 ? utf8_orphaned_head(chunk.data, chunk.size) : 0;
        buffer_truncate(bytes, 0);
        query->offset = chunk.offset + orphaned;
    }
    buffer_append(bytes, chunk.data + orphaned, chunk.size - orphaned);
    size_t size = bytes->size;
    if (encoding == TEXT_UTF8 && !chunk.closed)
        size -= utf8_unfinished_tail(bytes->data, size);
    if (!size && bytes->size && chunk.size && !query->cancelled) {
        ask(query);
        return;
    }
    json_int_t offset = (json_int_t)query->offset;
    query_finish(query,
                 json_pack("{so sI sI sI sb}", "data", text_encode(bytes->data, size, encoding),
                           "offset", offset, "next_offset", offset + (json_int_t)size,
                           "dropped_bytes", offset - fields_integer(query->fields, "offset", 0),
                           "closed", chunk.closed),
                 NULL);
}

static void ask(struct process_query *query)
{
    struct read_request request = {
        query->id, fields_choice(query->fields, "channel", channel_names, CHANNEL_STDOUT),
        query->offset + query->bytes.size, WIRE_MAX_DATA_BYTES, query_wait_ms(query)};
    query->call = chunk_ask(&query->session->guest, &request, on_chunk, query);
}

struct process_query *process_output(struct session *session, const char *id, json_t *fields,
                                     struct json_callback callback)
{
    struct process_query *query = query_start(session, id, fields, ask, callback);
    query->offset = (uint64_t)fields_integer(fields, "offset", 0);
    return query;
}
