#include "volume.h"

#include "completion.h"
#include "hutch/base/memory.h"
#include "hutch/core/files.h"
#include "hutch/wire/launch.h"
#include "resources.h"

#include <errno.h>
#include <string.h>

enum { MAX_FILE_MIB = 8, READ_BYTES = 256 * 1024, PAGE_ENTRIES = 1000, MAX_DEPTH = 1000 };

struct visit {
    struct mcp_request *request;
    json_t *fields; /* Of the file call. */
    char *session;  /* As the URI names it, or NULL. */
    /* Set for a listing, and answers it. `page` is NULL if there are no files. */
    void (*on_page)(struct visit *visit, const json_t *page);
    json_t *resources;
    char *typed;
    struct files_job *job;
    struct files_transfer *transfer;
    struct buffer bytes;
    bool is_ready;
};

static void close_calls(struct visit *visit)
{
    visit->request->on_cancel = NULL;
    files_job_close(take_ptr(&visit->job));
    files_transfer_close(take_ptr(&visit->transfer));
}

static void visit_free(struct visit *visit)
{
    json_decref(visit->fields);
    json_decref(visit->resources);
    buffer_free(&visit->bytes);
    free(visit->session);
    free(visit->typed);
    free(visit);
}

/* A directory that is still being typed may well not exist. */
static void fail(struct visit *visit, const struct error *err)
{
    close_calls(visit);
    if (visit->on_page && visit->typed &&
        (err->code == ERROR_NOT_FOUND || err->code == ERROR_INVALID_ARGUMENT))
        visit->on_page(visit, NULL);
    else
        mcp_resource_refuse(visit->request, err);
    visit_free(visit);
}

static void on_cancel(struct mcp_request *request)
{
    struct error err;
    (void)error_refuse(&err, ERROR_CONFLICT, "the call was cancelled");
    fail(request->state, &err);
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct visit *visit = context;
    json_auto_t *page = result;
    if (err) {
        fail(visit, err);
        return;
    }
    close_calls(visit);
    visit->on_page(visit, page);
    visit_free(visit);
}

static void refuse_size(struct visit *visit)
{
    struct error err;
    (void)error_hint(&err,
                     error_refuse(&err, ERROR_TOO_LARGE, "%s is over the %d MiB of a resource",
                                  fields_string(visit->fields, "path", ""), MAX_FILE_MIB),
                     "Share it as a link, or download it by REST.");
    fail(visit, &err);
}

static void on_wake(void *context)
{
    struct visit *visit = context;
    ssize_t got = visit->is_ready ? 1 : -EAGAIN;
    while (got > 0 && visit->bytes.size <= MAX_FILE_MIB * MIB) {
        got = files_read(visit->transfer, buffer_reserve(&visit->bytes, READ_BYTES), READ_BYTES);
        buffer_commit(&visit->bytes, got > 0 ? (size_t)got : 0);
    }
    const char *path = fields_string(visit->fields, "path", "");
    struct error err;
    if (got > 0) {
        refuse_size(visit);
    } else if (got == 0) {
        close_calls(visit);
        mcp_resource_answer(visit->request, path, &visit->bytes);
        visit_free(visit);
    } else if (got != -EAGAIN) {
        (void)error_refuse(&err, ERROR_CONFLICT, "%s shrank or was lost while it was read", path);
        fail(visit, &err);
    }
}

static void on_ready(void *context, uint64_t size_bytes)
{
    struct visit *visit = context;
    visit->is_ready = true;
    if (size_bytes > MAX_FILE_MIB * MIB)
        refuse_size(visit);
    else
        on_wake(visit);
}

static void on_session(struct mcp_request *request, const struct error *err)
{
    static const struct files_transfer_events events = {on_ready, on_wake, on_done};
    struct visit *visit = request->state;
    struct error failure;
    if (err) {
        fail(visit, err);
        return;
    }
    int rc = fields_check(visit->on_page ? files_list_fields : files_path_fields, visit->fields,
                          &failure);
    (void)json_object_set_new(visit->fields, FILES_IN_VOLUME, json_true());
    if (rc == 0)
        rc = visit->on_page ? files_start(request->session, &request->actor, FILES_LIST,
                                          visit->fields, on_done, visit, &visit->job, &failure)
                            : files_download(request->session, visit->fields, (struct range){0},
                                             &events, visit, &visit->transfer, &failure);
    if (rc < 0)
        fail(visit, &failure);
    else
        request->on_cancel = on_cancel;
}

/* Takes what the plan holds. */
static void start(const struct visit *plan)
{
    struct visit *visit = memcpy(memory_alloc(sizeof(*visit)), plan, sizeof(*visit));
    struct mcp_request *request = visit->request;
    json_auto_t *record = session_describe(request->session);
    struct error err;
    request->state = visit;
    if (fields_get(record, "volume")) {
        mcp_find_session(request, visit->session, ACCESS_INSPECT, on_session);
    } else if (visit->resources) {
        visit->on_page(visit, NULL);
        visit_free(visit);
    } else {
        (void)error_hint(&err,
                         error_refuse(&err, ERROR_NOT_FOUND,
                                      "the session has no volume, and so no " VIEW_VOLUME_PATH),
                         "Connect to /mcp?volume=NAME, or give `hutch mcp` a --volume.");
        fail(visit, &err);
    }
}

static const char *within_volume(const json_t *entry)
{
    const char *path = fields_string(entry, "path", "");
    size_t size = strlen(VIEW_VOLUME_PATH "/");
    return strncmp(path, VIEW_VOLUME_PATH "/", size) == 0 ? path + size : path;
}

static bool has_type(const json_t *entry, const char *type)
{
    return strcmp(fields_string(entry, "type", ""), type) == 0;
}

/* A list of everything names each file by its path, and leaves out the directories. */
static void answer_with_resources(struct visit *visit, const json_t *page)
{
    bool is_whole = visit->resources;
    json_t *resources = is_whole ? json_incref(visit->resources) : json_array();
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (fields_get(page, "entries"), index, entry) {
        const char *path = fields_string(entry, "path", "");
        bool is_file = has_type(entry, "file");
        if (!is_file && (is_whole || !has_type(entry, "directory")))
            continue;
        (void)json_array_append_new(
            resources,
            json_pack("{so ss so sO* s{sO*}}", "uri", mcp_uri_of_file(path, visit->session), "name",
                      is_whole ? within_volume(entry) : fields_string(entry, "name", ""),
                      "mimeType", is_file ? mcp_media_type(path) : json_string(MCP_DIRECTORY_TYPE),
                      "size", is_file ? fields_get(entry, "size_bytes") : NULL, "annotations",
                      "lastModified", fields_get(entry, "modified_at")));
    }
    mcp_answer(visit->request, json_pack("{so sO*}", "resources", resources, "nextCursor",
                                         fields_get(page, "next_cursor")));
}

static json_t *ask_for_page(const char *path, int depth, const char *cursor)
{
    return json_pack("{ss si si ss*}", "path", path, "depth", depth, "limit", PAGE_ENTRIES,
                     "cursor", cursor && *cursor ? cursor : NULL);
}

void mcp_volume_list(struct mcp_request *request, json_t *resources, const char *cursor)
{
    start(&(struct visit){request, ask_for_page(VIEW_VOLUME_PATH, MAX_DEPTH, cursor), NULL,
                          answer_with_resources, resources});
}

void mcp_volume_read(struct mcp_request *request, const struct mcp_uri *uri)
{
    start(&(struct visit){request, json_pack("{ss}", "path", uri->path),
                          memory_strdup(uri->session)});
}

void mcp_volume_read_directory(struct mcp_request *request, const struct mcp_uri *uri)
{
    start(&(struct visit){request,
                          ask_for_page(uri->path, 1, mcp_string(request->params, "cursor")),
                          memory_strdup(uri->session), answer_with_resources});
}

static void answer_with_paths(struct visit *visit, const json_t *page)
{
    json_t *paths = json_array();
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (fields_get(page, "entries"), index, entry)
        (void)json_array_append_new(paths, json_sprintf("%s%s", within_volume(entry),
                                                        has_type(entry, "directory") ? "/" : ""));
    mcp_complete_from(visit->request, paths, visit->typed, fields_get(page, "next_cursor"));
}

void mcp_volume_complete(struct mcp_request *request, const char *typed)
{
    const char *slash = strrchr(typed, '/');
    auto_free char *directory =
        memory_format(VIEW_VOLUME_PATH "/%.*s", slash ? (int)(slash - typed) : 0, typed);
    start(&(struct visit){request, ask_for_page(directory, 1, NULL), NULL, answer_with_paths,
                          .typed = memory_strdup(typed)});
}
