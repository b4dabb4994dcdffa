#include "hutch/api/rest.h"

#include "hutch/net/link_host.h"
#include "routes.h"
#include "visit.h"

const struct api_route *const rest_route_tables[] = {
    rest_command_routes,  rest_file_routes,   rest_session_routes,   rest_snapshot_routes,
    rest_template_routes, rest_skill_routes,  rest_process_routes,   rest_port_routes,
    rest_desktop_routes,  rest_tenant_routes, rest_operating_routes, rest_event_routes,
    rest_console_routes,  rest_backup_routes, rest_tool_routes,      rest_image_routes,
    rest_upstream_routes, rest_agent_routes,  rest_volume_routes,    NULL,
};

static const struct api_front front = {rest_route_tables, "GET /v1/openapi.json lists them.",
                                       api_admit_bearer};

void rest_on_request(struct api *api, struct http_request *request)
{
    struct api_call *call = api_call_new(api, &front, request);
    if (link_host_is_link(http_header(request, "Host")))
        visit_handle(call);
    else
        api_serve(call);
}
