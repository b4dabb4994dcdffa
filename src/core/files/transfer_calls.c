/* The calls that run as transfers: what each asks of its worker, and how long it waits. */
#include "../snapshots/snapshots.h"
#include "job.h"
#include "request.h"
#include "result.h"
#include "transfer.h"

#include "hutch/base/memory.h"
#include "hutch/core/core.h"

#include <string.h>

/* Clearing away a tree that is half unpacked can take a while. */
enum { UNPACK_GRACE_MS = 60 * 1000 };

static const struct files_transfer_kind file_download = {NULL, true, FILES_STALL_S};
static const struct files_transfer_kind file_upload = {files_result_entry, false, FILES_STALL_S,
                                                       FILES_STALL_S};
static const struct files_transfer_kind detailed_upload = {
    files_result_detailed_entry, false, FILES_STALL_S, FILES_STALL_S,
    .max_result_bytes = FILES_MAX_DETAILED_ENTRY_BYTES};
static const struct files_transfer_kind archive_download = {NULL, false, FILES_STALL_S};
static const struct files_transfer_kind archive_upload = {
    files_result_written, false, FILES_STALL_S, FILES_TIMEOUT_MS / 1000, UNPACK_GRACE_MS};
static const struct files_transfer_kind event_download = {0};

static int start_download(struct session *session, const json_t *request, struct buffer *message,
                          struct range range, const struct files_transfer_events *events,
                          void *context, struct files_transfer **transfer, struct error *err)
{
    int rc = files_transfer_start(session, request, message, &file_download, events, context,
                                  transfer, err);
    if (rc == 0)
        files_transfer_set_range(*transfer, range);
    return rc;
}

int files_download(struct session *session, const json_t *request, struct range range,
                   const struct files_transfer_events *events, void *context,
                   struct files_transfer **transfer, struct error *err)
{
    auto_buffer struct buffer message =
        files_request_for(session, NULL, WORKER_READ, "read", request);
    range_put(&message, range);
    return start_download(session, request, &message, range, events, context, transfer, err);
}

static enum worker_archive archive_format(const json_t *request)
{
    return fields_choice(request, "format", files_archive_formats, WORKER_TAR);
}

const char *files_archive_media_type(const json_t *request)
{
    static const char *const types[] = {
        [WORKER_TAR] = "application/x-tar",
        [WORKER_TAR_GZ] = "application/gzip",
        [WORKER_ZIP] = "application/zip",
    };
    return types[archive_format(request)];
}

int files_get_archive(struct session *session, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_transfer **transfer, struct error *err)
{
    auto_buffer struct buffer message =
        files_request_for(session, NULL, WORKER_GET_ARCHIVE, "archive", request);
    wire_put_u32(&message, archive_format(request));
    return files_transfer_start(session, request, &message, &archive_download, events, context,
                                transfer, err);
}

int files_transfer_watch(struct session *session, const json_t *request,
                         const struct files_transfer_events *events, void *context,
                         struct files_transfer **transfer, struct error *err)
{
    auto_buffer struct buffer message =
        files_request_for(session, NULL, WORKER_WATCH, "watch", request);
    wire_put_u32(&message, fields_boolean(request, "recursive", false));
    wire_put_u32(&message, fields_boolean(request, FILES_WITH_ENTRIES, false));
    return files_transfer_start(session, request, &message, &event_download, events, context,
                                transfer, err);
}

int files_serve(struct session *session, const char *root, const char *relative, struct range range,
                const struct files_transfer_events *events, void *context,
                struct files_transfer **transfer, struct error *err)
{
    auto_buffer struct buffer message = files_request_begin(WORKER_SERVE, "/", 0);
    wire_put_string(&message, root);
    wire_put_string(&message, relative);
    range_put(&message, range);
    return start_download(session, NULL, &message, range, events, context, transfer, err);
}

static int put_metadata(struct buffer *message, json_t *metadata, struct error *err)
{
    size_t prefix_bytes = strlen(WORKER_METADATA_PREFIX);
    size_t total_bytes = 0;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (metadata, key, value) {
        if (!*key || prefix_bytes + strlen(key) > XATTR_NAME_MAX)
            return error_refuse(err, ERROR_INVALID_ARGUMENT, "a metadata key has 1 to %zu bytes",
                                XATTR_NAME_MAX - prefix_bytes);
        total_bytes += prefix_bytes + strlen(key) + json_string_length(value);
        if (total_bytes > WORKER_MAX_METADATA_BYTES)
            return error_refuse(err, ERROR_INVALID_ARGUMENT,
                                "metadata has at most %d bytes, counting %zu more for each key",
                                WORKER_MAX_METADATA_BYTES, prefix_bytes);
        wire_put_u32(message, 1);
        wire_put_string(message, key);
        wire_put_bytes(message, json_string_value(value), json_string_length(value));
    }
    wire_put_u32(message, 0);
    return 0;
}

int files_upload(struct session *session, const struct actor *actor, const json_t *request,
                 int64_t size_bytes, const struct files_transfer_events *events, void *context,
                 struct files_transfer **transfer, struct error *err)
{
    int rc = auth_permit_file_call(actor, request, err);
    /* A volume's helper may have started long ago, when the host had room. */
    if (rc == 0 && session->spec.serves_volume)
        rc = snapshots_check_room(session->core, size_bytes < 0 ? MIB : (uint64_t)size_bytes,
                                  "a file", err);
    if (rc < 0)
        return rc;
    uint64_t announced = size_bytes < 0 ? WORKER_NO_SIZE : (uint64_t)size_bytes;
    auto_buffer struct buffer message =
        files_request_for(session, actor, WORKER_WRITE, "write", request);
    wire_put_u32(&message, files_request_mode(request));
    wire_put_u64(&message, announced);
    wire_put_u32(&message, fields_boolean(request, FILES_GZIPPED, false));
    bool detailed = fields_boolean(request, FILES_DETAILED, false);
    rc = put_metadata(&message, fields_get(request, FILES_METADATA), err);
    if (rc == 0)
        rc = files_transfer_start(session, request, &message,
                                  detailed ? &detailed_upload : &file_upload, events, context,
                                  transfer, err);
    if (rc < 0)
        return rc;
    files_transfer_expect_size(*transfer, announced);
    files_transfer_audit(*transfer, files_change_new(session, actor, "file.written", request));
    return 0;
}

int files_put_archive(struct session *session, const struct actor *actor, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_transfer **transfer, struct error *err)
{
    int rc = auth_permit_file_call(actor, request, err);
    if (rc < 0)
        return rc;
    auto_buffer struct buffer message =
        files_request_for(session, actor, WORKER_PUT_ARCHIVE, "unpack into", request);
    rc = files_transfer_start(session, request, &message, &archive_upload, events, context,
                              transfer, err);
    if (rc < 0)
        return rc;
    files_transfer_expect_size(*transfer, WORKER_NO_SIZE);
    files_transfer_audit(*transfer, files_change_new(session, actor, "file.unpacked", request));
    return 0;
}
