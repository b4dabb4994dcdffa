#include "hutch/core/template.h"
#include "routes.h"

static void list(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = template_list(call->core, &call->actor, call->query, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void get(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = template_get(call->core, &call->actor, call->parameter, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void put(struct api_call *call)
{
    struct error err;
    if (template_put(call->core, &call->actor, call->parameter, call->body,
                     (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void delete_one(struct api_call *call)
{
    struct error err;
    if (template_delete(call->core, &call->actor, call->parameter,
                        (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

const struct api_route rest_template_routes[] = {
    {"GET", "/v1/templates", list, template_list_fields, .access = ACCESS_INFO},
    {"GET", "/v1/templates/{template}", get, .access = ACCESS_INFO},
    {"PUT", "/v1/templates/{template}", put, NULL, template_fields, .access = ACCESS_HOST},
    {"DELETE", "/v1/templates/{template}", delete_one, .access = ACCESS_HOST},
    {0},
};
