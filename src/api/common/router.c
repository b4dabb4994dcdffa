#include "router.h"

#include <stdio.h>
#include <string.h>

static bool path_matches(const char *pattern, const char *const *segments,
                         struct route_match *match)
{
    static const char session[] = "{session}";
    static const char rest[] = "/{path}";
    match->session = match->parameter = NULL;
    if (strcmp(pattern, "/") == 0)
        return !*segments;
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

struct route_match router_find(const struct api_route *const *tables, const char *method,
                               const char *const *segments)
{
    struct route_match match = {0};
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (const struct api_route *const *table = tables; *table; table++) {
        for (const struct api_route *route = *table; route->method; route++) {
            if (!path_matches(route->path, segments, &match))
                continue;
            if (strcmp(route->method, wanted) == 0 || (route->flags & API_PROXY)) {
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
