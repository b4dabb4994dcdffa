#include "hutch/core/tenants.h"
#include "routes.h"

static void create_key(struct api_call *call)
{
    struct error err;
    if (key_create(call->core, &call->actor, call->body,
                   (struct json_callback){api_on_created, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void list_keys(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = key_list(call->core, &call->actor, call->query, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void revoke_key(struct api_call *call)
{
    struct error err;
    if (key_revoke(call->core, &call->actor, call->parameter,
                   (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void put_tenant(struct api_call *call)
{
    struct error err;
    if (tenant_put(call->core, &call->actor, call->parameter, call->body,
                   (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void get_tenant(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = tenant_get(call->core, &call->actor, call->parameter, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void list_tenants(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = tenant_list(call->core, &call->actor, call->query, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

static void create_token(struct api_call *call)
{
    struct error err;
    if (token_create(call->session, &call->actor, call->body,
                     (struct json_callback){api_on_created, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void rotate(struct api_call *call)
{
    struct error err;
    if (token_rotate(call->core, &call->actor, call->body,
                     (struct json_callback){api_on_json, call}, &err) < 0)
        api_reply_error(call, &err);
}

const struct api_route rest_tenant_routes[] = {
    {"POST", "/v1/keys", create_key, NULL, key_create_fields, .access = ACCESS_TENANT},
    {"GET", "/v1/keys", list_keys, key_list_fields, .access = ACCESS_TENANT},
    {"DELETE", "/v1/keys/{key}", revoke_key, .access = ACCESS_TENANT},
    {"GET", "/v1/tenants", list_tenants, tenant_list_fields, .access = ACCESS_HOST},
    {"GET", "/v1/tenants/{tenant}", get_tenant, .access = ACCESS_READ},
    {"PUT", "/v1/tenants/{tenant}", put_tenant, NULL, tenant_put_fields, .access = ACCESS_HOST},
    {"POST", "/v1/sessions/{session}/tokens", create_token, NULL, token_create_fields,
     .access = ACCESS_MANAGE},
    {"POST", "/v1/signing-key/rotate", rotate, NULL, token_rotate_fields, .access = ACCESS_HOST},
    {0},
};
