#include "hutch/core/upstream.h"
#include "routes.h"

static void list(struct api_call *call)
{
    struct error err;
    json_t *reply = NULL;
    int rc = upstream_list(call->core, &call->actor, call->query, &reply, &err);
    api_on_json(call, reply, rc < 0 ? &err : NULL);
}

const struct api_route rest_upstream_routes[] = {
    {"GET", "/v1/upstreams", list, upstream_list_fields, .access = ACCESS_INFO},
    {0},
};
