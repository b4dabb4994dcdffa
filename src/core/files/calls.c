/* The file calls that have one result. */
#include "job.h"
#include "request.h"
#include "result.h"

enum { MAX_LISTING_BYTES = FILES_MAX_LIMIT * FILES_MAX_ENTRY_BYTES + FILES_MAX_CURSOR_BYTES };

static void put_list(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, (uint32_t)fields_integer(request, "depth", 0));
    wire_put_string(message, fields_string(request, "glob", ""));
    wire_put_u32(message, (uint32_t)fields_integer(request, "limit", FILES_DEFAULT_LIMIT));
    wire_put_string(message, fields_string(request, "cursor", ""));
}

static void put_recursive(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, fields_boolean(request, "recursive", false));
}

static void put_overwrite(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, fields_boolean(request, "overwrite", false));
}

static const struct operation {
    const char *verb;
    enum worker_message type;
    void (*put_fields)(struct buffer *message, const json_t *request); /* After the paths. */
    json_t *(*convert)(struct wire_reader *result);
    size_t max_result_bytes;
} operations[] = {
    [FILES_STAT] = {"stat", WORKER_STAT, NULL, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_LIST] = {"list", WORKER_LIST, put_list, files_result_listing, MAX_LISTING_BYTES},
    [FILES_DELETE] = {"delete", WORKER_DELETE, put_recursive},
    [FILES_MKDIR] = {"mkdir", WORKER_MKDIR, NULL, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_MOVE] = {"move", WORKER_MOVE, put_overwrite, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_COPY] = {"copy", WORKER_COPY, put_overwrite, files_result_entry, FILES_MAX_ENTRY_BYTES},
};

int files_start(struct session *session, const struct actor *actor, enum files_operation operation,
                const json_t *request, files_done_fn *on_done, void *context,
                struct files_job **job, struct error *err)
{
    const struct operation *chosen = &operations[operation];
    struct buffer message = files_request_for(session, actor, chosen->type, chosen->verb, request);
    if (chosen->put_fields)
        chosen->put_fields(&message, request);
    const struct files_plan plan = {
        .worker = {fields_string(request, "user", NULL), -1, -1, FILES_TIMEOUT_MS},
        .max_result_bytes = chosen->max_result_bytes,
        .convert = chosen->convert,
        .on_done = on_done,
        .context = context,
    };
    return files_job_start(session, &plan, &message, job, err);
}
