/* Finding the route for a method and a path. */
#pragma once

#include "call.h"

struct route_match {
    const struct rest_route *route;
    const char *session;
    const char *parameter;
    char allowed[64]; /* The methods that the path has, for an Allow header. */
};

/* `route` is NULL if there is none. The strings are the segments' own. */
struct route_match router_find(const char *method, const char *const *segments);
/* The same in other tables than the API's, which end with NULL. */
struct route_match router_find_in(const struct rest_route *const *tables, const char *method,
                                  const char *const *segments);
