#include "router.h"

#include "routes.h"

#include <stdio.h>
#include <string.h>

const struct rest_route *const rest_route_tables[] = {
    rest_command_routes,
    rest_file_routes,
    rest_session_routes,
    rest_snapshot_routes,
    rest_template_routes,
    rest_skill_routes,
    rest_process_routes,
    rest_port_routes,
    rest_tenant_routes,
    rest_operating_routes,
    rest_event_routes,
    rest_backup_routes,
    rest_tool_routes,
    rest_image_routes,
    rest_upstream_routes,
    rest_volume_routes,
    NULL,
};

static bool path_matches(const char *pattern, const char *const *segments,
                         struct route_match *match)
{
    static const char session[] = "{session}";
    static const char rest[] = "/{path}";
    match->session = match->parameter = NULL;
    for (; *pattern && *segments && strcmp(pattern, rest) != 0; segments++) {
        const char *part = pattern + 1;
        size_t length = strcspn(part, "/");
        pattern = part + length;
        if (*part != '{' && (strncmp(part, *segments, length) != 0 || (*segments)[length]))
            return false;
        if (*part == '{' && !**segments)
            return false;
        if (*part == '{')
            *(strncmp(part, session, strlen(session)) == 0 ? &match->session : &match->parameter) =
                *segments;
    }
    return (!*pattern && !*segments) || strcmp(pattern, rest) == 0;
}

struct route_match router_find(const char *method, const char *const *segments)
{
    return router_find_in(rest_route_tables, method, segments);
}

struct route_match router_find_in(const struct rest_route *const *tables, const char *method,
                                  const char *const *segments)
{
    struct route_match match = {0};
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (const struct rest_route *const *table = tables; *table; table++) {
        for (const struct rest_route *route = *table; route->method; route++) {
            if (!path_matches(route->path, segments, &match))
                continue;
            if (strcmp(route->method, wanted) == 0 || (route->flags & REST_PROXY)) {
                match.route = route;
                return match;
            }
            size_t used = strlen(match.allowed);
            (void)snprintf(match.allowed + used, sizeof(match.allowed) - used, "%s%s",
                           used ? ", " : "", route->method);
        }
    }
    return match;
}
