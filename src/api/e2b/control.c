#include "control.h"

#include "callers.h"
#include "replies.h"
#include "routes.h"

/* The refusals come first, since "/sandboxes/metrics" and "/templates/tags" name no such things. */
static const struct api_route *const tables[] = {
    e2b_unsupported_routes,
    e2b_create_routes,
    e2b_sandbox_routes,
    NULL,
};

const struct api_front e2b_control_front = {tables, "", e2b_admit_key,
                                            .reply_error = e2b_reply_control_error};
