#include "hosts.h"
#include "hutch/api/e2b.h"
#include "hutch/base/memory.h"
#include "routes.h"

static const struct api_front *const fronts[] = {
    &e2b_control_front, &e2b_process_front, &e2b_health_front,  &e2b_filesystem_front,
    &e2b_files_front,   &e2b_code_front,    &e2b_context_front,
};

bool e2b_take_request(struct api *api, struct http_request *request)
{
    if (e2b_take_visit(api, request))
        return true;
    for (size_t i = 0; i < COUNT_OF(fronts); i++) {
        if (api_has_path(fronts[i], request)) {
            api_serve(api_call_new(api, fronts[i], request));
            return true;
        }
    }
    return false;
}
