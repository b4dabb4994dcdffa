/* The file calls that have one result. */
#include "job.h"
#include "render.h"
#include "request.h"
#include "result.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

enum {
    MAX_LISTING_BYTES = FILES_MAX_LIMIT * FILES_MAX_ENTRY_BYTES + FILES_MAX_CURSOR_BYTES,
    SMALL_FIELDS_BYTES = 64,
    MAX_VIEW_BYTES = WORKER_MAX_VIEW_BYTES + SMALL_FIELDS_BYTES,
    MAX_CHANGES_BYTES = 2 * WORKER_MAX_PATCHED_FILES * (PATH_MAX + SMALL_FIELDS_BYTES),
    MAX_MATCHES_BYTES = FILES_MAX_LIMIT * (PATH_MAX + WORKER_MAX_MATCH_BYTES + SMALL_FIELDS_BYTES),
};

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

static void put_must_be_new(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, fields_boolean(request, FILES_MUST_BE_NEW, false));
}

static void put_overwrite(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, fields_boolean(request, "overwrite", false));
}

static void put_lines(struct buffer *message, const json_t *request)
{
    wire_put_u64(message, (uint64_t)fields_integer(request, "start_line", 1));
    wire_put_u64(message, (uint64_t)fields_integer(request, "end_line", INT64_MAX));
}

static void put_all(struct buffer *message, const json_t *request)
{
    wire_put_u32(message, fields_boolean(request, "all", false));
}

static void put_old_and_new(struct buffer *input, const json_t *request)
{
    wire_put_string(input, fields_string(request, "old", ""));
    wire_put_string(input, fields_string(request, "new", ""));
}

static void put_patch(struct buffer *input, const json_t *request)
{
    wire_put_string(input, fields_string(request, "patch", ""));
}

static void put_search(struct buffer *message, const json_t *request)
{
    wire_put_string(message, fields_string(request, "pattern", ""));
    wire_put_string(message, fields_string(request, "glob", ""));
    wire_put_u32(message, (uint32_t)fields_integer(request, "limit", FILES_DEFAULT_LIMIT));
}

static const struct operation {
    const char *verb;
    enum worker_message type;
    void (*put_fields)(struct buffer *message, const json_t *request); /* After the paths. */
    json_t *(*convert)(struct wire_reader *result);
    size_t max_result_bytes;
    void (*put_input)(struct buffer *input, const json_t *request); /* Too long for a message. */
} operations[] = {
    [FILES_STAT] = {"stat", WORKER_STAT, NULL, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_LIST] = {"list", WORKER_LIST, put_list, files_result_listing, MAX_LISTING_BYTES},
    [FILES_DELETE] = {"delete", WORKER_DELETE, put_recursive},
    [FILES_MKDIR] = {"mkdir", WORKER_MKDIR, put_must_be_new, files_result_entry,
                     FILES_MAX_ENTRY_BYTES},
    [FILES_MOVE] = {"move", WORKER_MOVE, put_overwrite, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_COPY] = {"copy", WORKER_COPY, put_overwrite, files_result_entry, FILES_MAX_ENTRY_BYTES},
    [FILES_VIEW] = {"view", WORKER_VIEW, put_lines, files_result_view, MAX_VIEW_BYTES},
    [FILES_EDIT] = {"edit", WORKER_EDIT, put_all, files_result_edit, SMALL_FIELDS_BYTES,
                    put_old_and_new},
    [FILES_PATCH] = {"patch", WORKER_PATCH, NULL, files_result_patch, MAX_CHANGES_BYTES, put_patch},
    [FILES_SEARCH] = {"search", WORKER_SEARCH, put_search, files_result_search, MAX_MATCHES_BYTES},
    [FILES_RENDER] = {"render", WORKER_RENDER, render_put_fields, render_convert,
                      RENDER_MAX_RESULT_BYTES},
};

/* Those that change nothing have none. */
static const char *const event_types[COUNT_OF(operations)] = {
    [FILES_DELETE] = "file.deleted", [FILES_MKDIR] = "file.directory_made",
    [FILES_MOVE] = "file.moved",     [FILES_COPY] = "file.copied",
    [FILES_EDIT] = "file.edited",    [FILES_PATCH] = "file.patched",
};

static int pack_input(const struct operation *chosen, const json_t *request, struct error *err)
{
    auto_buffer struct buffer input = {0};
    chosen->put_input(&input, request);
    int fd = fd_sealed(chosen->verb, input.data, input.size);
    return fd < 0 ? error_set(err, fd, "pack the input of a file worker") : fd;
}

static void expect_details(struct files_plan *plan)
{
    if (plan->convert == files_result_entry) {
        plan->convert = files_result_detailed_entry;
        plan->max_result_bytes = FILES_MAX_DETAILED_ENTRY_BYTES;
    } else if (plan->convert == files_result_listing) {
        plan->convert = files_result_detailed_listing;
        plan->max_result_bytes =
            FILES_MAX_LIMIT * FILES_MAX_DETAILED_ENTRY_BYTES + FILES_MAX_CURSOR_BYTES;
    }
}

int files_start(struct session *session, const struct actor *actor, enum files_operation operation,
                const json_t *request, files_done_fn *on_done, void *context,
                struct files_job **job, struct error *err)
{
    int rc = auth_permit_file_call(actor, request, err);
    if (rc < 0)
        return rc;
    const struct operation *chosen = &operations[operation];
    int input_fd = chosen->put_input ? pack_input(chosen, request, err) : -1;
    if (chosen->put_input && input_fd < 0)
        return input_fd;
    struct buffer message = files_request_for(session, actor, chosen->type, chosen->verb, request);
    if (chosen->put_fields)
        chosen->put_fields(&message, request);
    struct files_plan plan = {
        .worker = {files_request_user(session, request), input_fd, -1, FILES_TIMEOUT_MS,
                   .runs_programs = operation == FILES_RENDER},
        .max_result_bytes = chosen->max_result_bytes,
        .convert = chosen->convert,
        .on_done = on_done,
        .context = context,
    };
    if (fields_boolean(request, FILES_DETAILED, false))
        expect_details(&plan);
    rc = files_job_start(session, &plan, &message, job, err);
    if (rc == 0 && event_types[operation])
        files_job_audit(*job, files_change_new(session, actor, event_types[operation], request));
    return rc;
}
