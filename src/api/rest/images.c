#include "hutch/core/image.h"
#include "routes.h"

static void list(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = image_list(call->core, &call->actor, call->query, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void get(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = image_get(call->core, &call->actor, call->parameter, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static size_t on_body_data(void *context, const char *data, size_t size)
{
    const struct api_call *call = context;
    return image_import_write(call->state, data, size);
}

static void on_body_end(void *context)
{
    struct api_call *call = context;
    /* The whole archive has come, so it is imported whether or not the client waits to hear. */
    call->on_hangup = NULL;
    image_import_commit(call->state);
}

static void on_ready(void *context, uint64_t size_bytes)
{
    static const struct http_sink sink = {on_body_data, on_body_end};
    (void)size_bytes;
    struct api_call *call = context;
    http_receive(call->http, &sink, call);
}

static void on_wake(void *context)
{
    const struct api_call *call = context;
    http_wake(call->http);
}

static void on_hangup(struct api_call *call)
{
    image_import_cancel(call->state);
}

static void put(struct api_call *call)
{
    static const struct files_transfer_events events = {on_ready, on_wake, api_on_json};
    const struct image_request request = {call->parameter, call->query, http_body_size(call->http)};
    struct image_import *import = NULL;
    struct error err;
    if (image_import_start(call->core, &call->actor, request, &events, call, &import, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    call->state = import;
    call->on_hangup = on_hangup;
}

static void delete_one(struct api_call *call)
{
    struct error err;
    if (image_delete(call->core, &call->actor, call->parameter,
                     (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

const struct api_route rest_image_routes[] = {
    {"GET", "/v1/images", list, image_list_fields, .access = ACCESS_INFO},
    {"GET", "/v1/images/{image}", get, .access = ACCESS_INFO},
    {"PUT", "/v1/images/{image}", put, image_import_fields, NULL, API_RAW_BODY, ACCESS_HOST},
    {"DELETE", "/v1/images/{image}", delete_one, .access = ACCESS_HOST},
    {0},
};
