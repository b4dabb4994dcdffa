#include "inside.h"

#include "file_transfers.h"
#include "hutch/core/files.h"
#include "hutch/core/remote.h"
#include "hutch/core/volume_token.h"
#include "routes.h"

static void give_token(struct rest_call *call, const json_t *request)
{
    struct error err;
    json_t *reply = volume_token_create(call->session, request, &err);
    rest_on_json(call, reply, reply ? NULL : &err);
}

static void handle_get_token(struct rest_call *call)
{
    give_token(call, call->query);
}

static void handle_post_token(struct rest_call *call)
{
    give_token(call, call->body);
}

/* Answers the call unless it may go on. `request` is then one for the session's volume. */
static bool permit(struct rest_call *call, enum volume_operation operation, json_t *request)
{
    struct error err;
    int rc =
        volume_token_check(call->session, rest_bearer_key(call), operation, &call->actor, &err);
    if (rc == 0 && (fields_get(request, "user") || fields_get(request, "allow_protected")))
        rc = error_refuse(&err, ERROR_FORBIDDEN,
                          "the broker acts as the session's user, and takes neither user nor "
                          "allow_protected");
    if (rc < 0)
        rest_reply_error(call, &err);
    else
        (void)json_object_set_new(request, FILES_IN_VOLUME, json_true());
    return rc == 0;
}

static void handle_get(struct rest_call *call)
{
    if (permit(call, VOLUME_GET, call->query))
        rest_file_download(call);
}

static void handle_put(struct rest_call *call)
{
    if (permit(call, VOLUME_PUT, call->query))
        rest_file_upload(call);
}

static void handle_delete(struct rest_call *call)
{
    if (permit(call, VOLUME_DELETE, call->query))
        rest_file_delete(call);
}

static void handle_stat(struct rest_call *call)
{
    if (permit(call, VOLUME_STAT, call->query))
        rest_file_stat(call);
}

static void handle_list(struct rest_call *call)
{
    if (permit(call, VOLUME_LIST, call->query))
        rest_file_list(call);
}

static void handle_move(struct rest_call *call)
{
    if (permit(call, VOLUME_MOVE, call->body))
        rest_file_move(call);
}

static void handle_sync(struct rest_call *call)
{
    struct error err;
    if (permit(call, VOLUME_SYNC, call->body) &&
        remote_sync_session(call->session, &call->actor, (struct json_callback){rest_on_json, call},
                            &err) < 0)
        rest_reply_error(call, &err);
}

static const struct rest_route routes[] = {
    {"GET", "/token", handle_get_token, volume_token_fields},
    {"POST", "/token", handle_post_token, NULL, volume_token_fields},
    {"GET", "/files", handle_get, files_path_fields},
    {"PUT", "/files", handle_put, files_upload_fields, .flags = REST_RAW_BODY},
    {"DELETE", "/files", handle_delete, files_delete_fields},
    {"GET", "/files/stat", handle_stat, files_path_fields},
    {"GET", "/files/list", handle_list, files_list_fields},
    {"POST", "/files/move", handle_move, NULL, files_move_fields},
    {"POST", "/files/sync", handle_sync},
    {0},
};

const struct rest_route *const rest_inside_tables[] = {routes, NULL};
