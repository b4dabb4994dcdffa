#include "hutch/core/process.h"
#include "routes.h"

static void on_hangup(struct rest_call *call)
{
    process_query_cancel(call->state);
}

static void get_process(struct rest_call *call)
{
    call->state = process_get(call->session, call->parameter, call->query,
                              (struct json_callback){rest_on_json, call});
    call->on_hangup = on_hangup;
}

static void get_output(struct rest_call *call)
{
    call->state = process_output(call->session, call->parameter, call->query,
                                 (struct json_callback){rest_on_json, call});
    call->on_hangup = on_hangup;
}

const struct rest_route rest_process_routes[] = {
    {"GET", "/v1/sessions/{session}/processes/{process}", get_process, process_get_fields},
    {"GET", "/v1/sessions/{session}/processes/{process}/output", get_output, process_output_fields},
    {0},
};
