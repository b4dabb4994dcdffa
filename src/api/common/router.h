/* Finding the route for a method and a path. */
#pragma once

#include "hutch/api/call.h"

struct route_match {
    const struct api_route *route;
    const char *session;
    const char *parameter;
    char allowed[64]; /* The methods that the path has, for an Allow header. */
};

/* The tables end with NULL. `route` is NULL if there is none. The strings are the segments' own. */
struct route_match router_find(const struct api_route *const *tables, const char *method,
                               const char *const *segments);
