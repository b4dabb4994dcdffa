#include "hutch/core/bundle.h"

#include "job.h"
#include "request.h"
#include "result.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/core/core.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"

#include <stdio.h>

enum {
    /* The bytes, and for each file its path and the framing of its pieces. */
    MAX_COLLECTION_BYTES = WORKER_MAX_COLLECTED_BYTES + WORKER_MAX_COLLECTED_FILES * 2 * PATH_MAX,
    /* What packing an item costs besides its content, as if it were that many bytes more. */
    ITEM_WEIGHT_BYTES = 256,
};

static const struct field file_fields[] = {
    {.type = FIELD_INCLUDE, .members = files_target_fields},
    {"content", FIELD_BYTES, .required = true},
    {"encoding", FIELD_CHOICE, .choices = text_encoding_names},
    {0},
};

const struct field bundle_file_field = {.type = FIELD_OBJECT, .members = file_fields};
const struct field bundle_glob_field = {
    .type = FIELD_STRING, .min = 1, .max = FILES_MAX_GLOB_BYTES};

struct bundle {
    struct session *session;
    uv_loop_t *loop;
    char *user;
    struct buffer message;
    json_t *items; /* To be packed into `input_fd`, each by `pack_item`. */
    int (*pack_item)(struct buffer *out, const json_t *item, size_t index, struct error *err);
    int input_fd;
    struct files_job *job;
    bool is_set_up;
    bool failed;
    struct error err;
    /* One of the two. */
    void (*on_done)(void *context, const struct error *err);
    files_done_fn *on_collected;
    void *context;
};

static void on_job_done(void *context, json_t *result, const struct error *err)
{
    struct bundle *bundle = context;
    files_job_close(bundle->job);
    json_decref(bundle->items);
    if (bundle->on_collected)
        bundle->on_collected(bundle->context, result, err);
    else
        bundle->on_done(bundle->context, err);
    buffer_free(&bundle->message);
    free(bundle->user);
    free(bundle);
}

static void on_failed(void *context)
{
    struct bundle *bundle = context;
    on_job_done(bundle, NULL, &bundle->err);
}

static void start_job(void *context)
{
    struct bundle *bundle = context;
    const struct files_plan plan = {
        .worker = {bundle->user, bundle->input_fd, -1, FILES_TIMEOUT_MS,
                   .is_set_up = bundle->is_set_up},
        .max_result_bytes = bundle->on_collected ? MAX_COLLECTION_BYTES : 0,
        .convert = bundle->on_collected ? files_result_collected : NULL,
        .on_done = on_job_done,
        .context = bundle,
    };
    if (bundle->failed ||
        files_job_start(bundle->session, &plan, &bundle->message, &bundle->job, &bundle->err) < 0)
        work_defer(bundle->loop, on_failed, bundle);
}

static int pack_file(struct buffer *out, const json_t *file, size_t index, struct error *err)
{
    char field[64];
    auto_buffer struct buffer content = {0};
    (void)snprintf(field, sizeof(field), "files[%zu].content", index);
    int encoding = fields_choice(file, "encoding", text_encoding_names, TEXT_UTF8);
    int rc = text_decode(fields_get(file, "content"), encoding, field, &content, err);
    if (rc < 0)
        return rc;
    wire_put_string(out, fields_string(file, "path", ""));
    wire_put_u32(out, files_request_mode(file));
    wire_put_bytes(out, content.data, content.size);
    return 0;
}

static int pack_glob(struct buffer *out, const json_t *glob, size_t index, struct error *err)
{
    (void)index;
    (void)err;
    wire_put_string(out, json_string_value(glob));
    return 0;
}

/* The items came in one JSON body, which bounds them, so they cross as one sealed file. */
static int pack_items(const struct bundle *bundle, struct error *err)
{
    auto_buffer struct buffer packed = {0};
    for (size_t i = 0; i < json_array_size(bundle->items); i++) {
        wire_put_u32(&packed, 1);
        int rc = bundle->pack_item(&packed, json_array_get(bundle->items, i), i, err);
        if (rc < 0)
            return rc;
    }
    wire_put_u32(&packed, 0);
    int fd = fd_sealed("bundle", packed.data, packed.size);
    return fd < 0 ? error_set(err, fd, "pack the input of a file worker") : fd;
}

static void pack(void *context)
{
    struct bundle *bundle = context;
    bundle->input_fd = pack_items(bundle, &bundle->err);
    bundle->failed = bundle->input_fd < 0;
}

static void pack_and_start(struct bundle *bundle, json_t *items)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < json_array_size(items); i++)
        size_bytes += ITEM_WEIGHT_BYTES +
                      json_string_length(json_object_get(json_array_get(items, i), "content"));
    bundle->items = json_incref(items);
    work_sized(bundle->loop, size_bytes, pack, start_job, bundle);
}

static struct bundle *bundle_new(struct session *session, const char *user,
                                 enum worker_message type, const char *workdir, void *context)
{
    struct bundle *bundle = memory_alloc(sizeof(*bundle));
    bundle->session = session;
    bundle->loop = session_loop(session);
    bundle->user = memory_strdup(user);
    bundle->message = files_request_begin(type, workdir, 0);
    bundle->input_fd = -1;
    bundle->context = context;
    return bundle;
}

void bundle_prepare(struct session *session, const char *user, const char *workdir,
                    void (*on_done)(void *context, const struct error *err), void *context)
{
    struct bundle *bundle = bundle_new(session, "root", WORKER_PREPARE, workdir, context);
    wire_put_string(&bundle->message, user ? user : session_user(session));
    bundle->is_set_up = true;
    bundle->on_done = on_done;
    start_job(bundle);
}

void bundle_write(struct session *session, const char *user, json_t *files,
                  void (*on_done)(void *context, const struct error *err), void *context)
{
    struct bundle *bundle =
        bundle_new(session, user, WORKER_UNPACK, session_workdir(session), context);
    bundle->pack_item = pack_file;
    bundle->on_done = on_done;
    pack_and_start(bundle, files);
}

void bundle_collect(struct session *session, const char *user, json_t *globs,
                    void (*on_done)(void *context, json_t *files, const struct error *err),
                    void *context)
{
    struct bundle *bundle =
        bundle_new(session, user, WORKER_COLLECT, session_workdir(session), context);
    bundle->pack_item = pack_glob;
    bundle->on_collected = on_done;
    pack_and_start(bundle, globs);
}
