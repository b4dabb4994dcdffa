/* An import: a helper session receives the archive, the signature is verified, the helper unpacks
 * the layers, the launcher keeps the tree, and the row is written last. */
#include "images.h"

#include "../durable.h"
#include "../files/job.h"
#include "../files/request.h"
#include "../files/transfer.h"
#include "../sessions/helper.h"
#include "entry.h"
#include "hutch/base/memory.h"
#include "hutch/core/image.h"
#include "hutch/core/work.h"
#include "report.h"
#include "signature.h"

#include <stdio.h>

enum { UNPACK_TIMEOUT_MS = 60 * 60 * 1000, WATCH_MS = 100 };

enum import_phase {
    IMPORT_OPENING,
    IMPORT_RECEIVING,
    IMPORT_VERIFYING,
    IMPORT_UNPACKING,
    IMPORT_KEEPING,
    IMPORT_CLOSING,
};

struct image_import {
    struct core *core;
    struct actor actor;
    char *target;
    char *ref;
    struct files_transfer_events events;
    void *context;
    enum import_phase phase;
    struct session *helper;
    struct files_transfer *transfer;
    struct files_job *job;
    uv_timer_t watch;
    struct image_claim claim;
    json_t *public_keys;
    json_t *received;
    json_t *unpacked;
    json_t *record;
    char id[ID_SIZE];
    bool owns_tree; /* No row has its id. */
    bool is_verified;
    bool failed;
    struct error err;
    struct error verdict;
};

const struct field image_import_fields[] = {
    {"ref", FIELD_STRING, .min = 1, .max = 512},
    {0},
};

static void on_watch_closed(uv_handle_t *handle)
{
    struct image_import *import = handle->data;
    import->events.on_done(import->context, import->failed ? NULL : take_ptr(&import->record),
                           import->failed ? &import->err : NULL);
    json_decref(import->public_keys);
    json_decref(import->received);
    json_decref(import->unpacked);
    json_decref(import->record);
    free(import->target);
    free(import->ref);
    free(import);
}

static void on_tree_gone(void *context, struct launch_outcome *outcome, const struct error *err)
{
    (void)outcome;
    (void)err;
    struct image_import *import = context;
    uv_close((uv_handle_t *)&import->watch, on_watch_closed);
}

static void on_helper_gone(void *context, const struct error *err)
{
    (void)err;
    struct image_import *import = context;
    list_remove(&import->claim.link);
    if (import->owns_tree)
        images_discard(import->core, import->id, (struct launch_callback){on_tree_gone, import});
    else
        on_tree_gone(import, NULL, NULL);
}

/* The first failure is the cause. */
static void note(struct image_import *import, const struct error *err)
{
    if (err && !import->failed)
        import->err = *err;
    import->failed = import->failed || err;
}

static void finish(struct image_import *import, const struct error *err)
{
    note(import, err);
    import->phase = IMPORT_CLOSING;
    (void)uv_timer_stop(&import->watch);
    files_transfer_close(take_ptr(&import->transfer));
    files_job_close(take_ptr(&import->job));
    if (import->helper)
        helper_close(take_ptr(&import->helper), on_helper_gone, import);
    else
        on_helper_gone(import, NULL);
}

/* A worker is stopped at once. The other phases are short, and look for a failure when they end. */
static void interrupt(struct image_import *import, const struct error *err)
{
    if (import->phase == IMPORT_RECEIVING || import->phase == IMPORT_UNPACKING)
        finish(import, err);
    else if (import->phase < IMPORT_KEEPING)
        note(import, err);
}

void image_import_cancel(struct image_import *import)
{
    struct error err;
    (void)error_refuse(&err, ERROR_INVALID_ARGUMENT, "the client hung up");
    interrupt(import, &err);
}

/* The worker keeps to the reserve by itself, unless the image has taken it over. */
static void on_watch(uv_timer_t *timer)
{
    struct image_import *import = timer->data;
    struct error err;
    if (entry_check_room(import->core, 0, &err) < 0)
        interrupt(import, &err);
}

static void on_synced(void *context, json_t *reply, const struct error *err)
{
    struct image_import *import = context;
    import->record = reply;
    finish(import, err);
}

static void on_kept(void *context, const struct error *err)
{
    struct image_import *import = context;
    struct error failure;
    json_t *record = NULL;
    (void)json_object_set_new(import->unpacked, "signed", json_boolean(import->is_verified));
    const struct entry entry = {import->target, import->claim.digest, import->id, import->unpacked};
    int rc = err ? -1 : entry_save(import->core, &import->actor, &entry, &failure);
    /* Another import of the same image may have come first, and then its tree is the one. */
    import->owns_tree = import->owns_tree && rc <= 0;
    if (rc < 0 || image_get(import->core, &import->actor, import->target, &record, &failure) < 0)
        finish(import, err ? err : &failure);
    else
        durable_reply(import->core, record, (struct json_callback){on_synced, import});
}

/* A known image is offered under the id that it has, so that a tree that was lost comes back. */
static void on_unpacked(void *context, json_t *result, const struct error *err)
{
    struct image_import *import = context;
    struct error failure;
    json_auto_t *known = NULL;
    import->unpacked = result;
    if (err || report_check_unpacked(result, &failure) < 0 ||
        images_load(import->core, import->claim.digest, &known, &failure) < 0) {
        finish(import, err ? err : &failure);
        return;
    }
    import->phase = IMPORT_KEEPING;
    import->owns_tree = !known;
    if (known)
        (void)snprintf(import->id, sizeof(import->id), "%s", fields_string(known, "id", ""));
    else
        id_make(import->id, IMAGE_ID_PREFIX);
    list_append(&import->core->images.claims, &import->claim.link);
    helper_keep_image(import->helper, import->id, on_kept, import);
}

static struct buffer request_of(const struct image_import *import, enum worker_message type)
{
    const struct core *core = import->core;
    struct buffer message = files_request_begin(type, "/", 0);
    wire_put_u64(&message, core->images.max_bytes);
    wire_put_u64(&message, core->images.max_entries);
    wire_put_u64(&message, core->capacity.min_free_disk_mb * MIB);
    wire_put_string(&message, import->ref);
    return message;
}

static void verify(void *context)
{
    struct image_import *import = context;
    import->is_verified =
        json_array_size(import->public_keys) &&
        signature_verify(import->public_keys, import->received, &import->verdict) == 0;
}

static void on_verified(void *context)
{
    struct image_import *import = context;
    const struct files_plan plan = {.worker = {"root", -1, -1, UNPACK_TIMEOUT_MS},
                                    .max_result_bytes = REPORT_MAX_BYTES,
                                    .convert = report_read_unpacked,
                                    .on_done = on_unpacked,
                                    .context = import};
    auto_buffer struct buffer message = request_of(import, WORKER_UNPACK_IMAGE);
    struct error err;
    import->phase = IMPORT_UNPACKING;
    if (import->failed || (json_array_size(import->public_keys) && !import->is_verified))
        finish(import, &import->verdict);
    else if (files_job_start(import->helper, &plan, &message, &import->job, &err) < 0)
        finish(import, &err);
}

static void on_received(void *context, json_t *result, const struct error *err)
{
    struct image_import *import = context;
    struct error failure;
    const char *digest = fields_string(result, "digest", "");
    import->received = result;
    if (err || entry_check_digest(import->target, digest, &failure) < 0) {
        finish(import, err ? err : &failure);
        return;
    }
    import->phase = IMPORT_VERIFYING;
    import->public_keys = json_incref(import->core->images.public_keys);
    (void)snprintf(import->claim.digest, sizeof(import->claim.digest), "%s", digest);
    work_start(import->core->loop, verify, on_verified, import);
}

static void on_ready(void *context, uint64_t size_bytes)
{
    const struct image_import *import = context;
    import->events.on_ready(import->context, size_bytes);
}

static void on_wake(void *context)
{
    const struct image_import *import = context;
    import->events.on_wake(import->context);
}

static void on_opened(void *context, struct session *helper, const struct error *err)
{
    static const struct files_transfer_events events = {on_ready, on_wake, on_received};
    static const struct files_transfer_kind kind = {report_read_received, false, FILES_STALL_S,
                                                    FILES_TIMEOUT_MS / 1000,
                                                    .max_result_bytes = REPORT_MAX_BYTES};
    struct image_import *import = context;
    struct error failure;
    json_auto_t *as_root = json_pack("{ss}", "user", "root");
    auto_buffer struct buffer message = request_of(import, WORKER_RECEIVE_IMAGE);
    import->helper = helper;
    note(import, err);
    if (import->failed || files_transfer_start(helper, as_root, &message, &kind, &events, import,
                                               &import->transfer, &failure) < 0) {
        finish(import, &failure);
        return;
    }
    import->phase = IMPORT_RECEIVING;
    files_transfer_expect_size(import->transfer, WORKER_NO_SIZE);
    (void)uv_timer_start(&import->watch, on_watch, WATCH_MS, WATCH_MS);
}

int image_import_start(struct core *core, const struct actor *actor, struct image_request request,
                       const struct files_transfer_events *events, void *context,
                       struct image_import **import, struct error *err)
{
    if (auth_permit(actor, ACCESS_HOST, err) < 0 ||
        entry_check_target(core, request.name_or_digest, err) < 0 ||
        entry_check_room(core, request.size_bytes < 0 ? 0 : (uint64_t)request.size_bytes, err) < 0)
        return -1;
    struct image_import *made = memory_alloc(sizeof(*made));
    *made = (struct image_import){core,
                                  *actor,
                                  memory_strdup(request.name_or_digest),
                                  memory_strdup(fields_string(request.query, "ref", "")),
                                  *events,
                                  context};
    list_init(&made->claim.link);
    (void)uv_timer_init(core->loop, &made->watch);
    made->watch.data = made;
    helper_open(core, HELPER_WITH_DRAFT, on_opened, made);
    *import = made;
    return 0;
}

size_t image_import_write(struct image_import *import, const char *data, size_t size)
{
    return import->transfer ? files_write(import->transfer, data, size) : 0;
}

void image_import_commit(struct image_import *import)
{
    if (import->transfer)
        files_commit(import->transfer);
}
