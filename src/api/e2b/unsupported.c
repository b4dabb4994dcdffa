#include "unsupported.h"

#include "control.h"

int e2b_refuse_lacks(const struct e2b_lack *lacks, const json_t *object, struct error *err)
{
    for (const struct e2b_lack *lack = lacks; lack->field; lack++) {
        const json_t *value = fields_get(object, lack->field);
        bool is_empty = !value || (json_is_array(value) && !json_array_size(value)) ||
                        (json_is_object(value) && !json_object_size(value));
        if (!is_empty)
            return error_hint(
                err,
                error_refuse(err, ERROR_UNSUPPORTED, "hutch does not support \"%s\"", lack->field),
                "%s", lack->hint);
    }
    return 0;
}

static void refuse(struct api_call *call, const char *what, const char *hint)
{
    struct error err;
    (void)error_hint(&err,
                     error_refuse(&err, ERROR_UNSUPPORTED, "hutch does not support E2B's %s", what),
                     "%s", hint);
    api_reply_error(call, &err);
}

static void refuse_builds(struct api_call *call)
{
    refuse(call, "template builds and tags",
           "Build an image and name it in a template, or take a snapshot: see docs/e2b.md.");
}

static void refuse_volumes(struct api_call *call)
{
    refuse(call, "volumes", "Its own are in docs/volumes.md.");
}

static void refuse_secrets(struct api_call *call)
{
    refuse(call, "secrets", "The credential broker keeps them from sandboxes: see docs/broker.md.");
}

static void refuse_reports(struct api_call *call)
{
    refuse(call, "logs and team reports", "See docs/audit.md and docs/metrics.md.");
}

static void refuse_old(struct api_call *call)
{
    refuse(call, "routes of before version 2 of its SDK", "Upgrade the SDK.");
}

#define REFUSED(path, handler)                                                                     \
    {                                                                                              \
        "GET", path, handler, NULL, NULL, API_PROXY, ACCESS_INFO                                   \
    }

const struct api_route e2b_unsupported_routes[] = {
    REFUSED("/templates", refuse_builds),
    REFUSED("/templates/tags", refuse_builds),
    REFUSED("/templates/{template}/builds/{path}", refuse_builds),
    REFUSED("/templates/{template}/files/{path}", refuse_builds),
    REFUSED("/templates/{template}/tags/{path}", refuse_builds),
    REFUSED("/v2/templates/{path}", refuse_builds),
    REFUSED("/v3/templates/{path}", refuse_builds),
    REFUSED("/volumes/{path}", refuse_volumes),
    REFUSED("/volumecontent/{path}", refuse_volumes),
    REFUSED("/secrets/{path}", refuse_secrets),
    REFUSED("/teams/{path}", refuse_reports),
    REFUSED("/sandboxes/metrics", refuse_reports),
    REFUSED("/sandboxes/{sandbox}/logs", refuse_reports),
    REFUSED("/v2/sandboxes/{sandbox}/logs", refuse_reports),
    REFUSED("/sandboxes/{sandbox}/resume", refuse_old),
    REFUSED("/sandboxes/{sandbox}/refreshes", refuse_old),
    {0},
};
