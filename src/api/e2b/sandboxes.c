/* A sandbox's life. */
#include "callers.h"
#include "replies.h"
#include "routes.h"

/* The SDKs turn their features on by it, and this one has them all. */
#define ENVD_VERSION "0.6.4"

static const struct field any = {NULL, FIELD_STRING};

static const struct field create_fields[] = {
    {"templateID", FIELD_STRING, .required = true},
    {"timeout", FIELD_INTEGER, .min = 1},
    {"metadata", FIELD_MAP, .key = &any, .item = &any},
    {"envVars", FIELD_MAP, .key = &any, .item = &any},
    {"secure", FIELD_BOOLEAN},
    {"allow_internet_access", FIELD_BOOLEAN},
    {"autoPause", FIELD_BOOLEAN},
    {"autoPauseMemory", FIELD_BOOLEAN},
    {"autoResume", FIELD_ANY},
    {0},
};

static void on_created(void *context, struct session *session, const struct error *err)
{
    struct api_call *call = context;
    struct pass_secrets pass;
    struct error failure;
    if (err || pass_issue(session, &call->actor, &pass, &failure) < 0) {
        api_reply_error(call, err ? err : &failure);
        return;
    }
    api_reply(call, 201,
              json_pack("{sO ss ss ss ss ss}", "templateID", fields_get(call->body, "templateID"),
                        "sandboxID", session_id(session), "clientID", "hutch", "envdVersion",
                        ENVD_VERSION, "envdAccessToken", pass.text[PASS_FOR_WORK],
                        "trafficAccessToken", pass.text[PASS_FOR_TRAFFIC]));
}

static void create(struct api_call *call)
{
    json_auto_t *request =
        json_pack("{ss sO* sO*}", "workdir", "/home/user", "env", fields_get(call->body, "envVars"),
                  "labels", fields_get(call->body, "metadata"));
    struct error err;
    if (fields_check(session_create_fields, request, &err) < 0 ||
        session_create(call->core, &call->actor, request, SESSION_KEPT, on_created, call, &err) < 0)
        api_reply_error(call, &err);
}

static void on_done(void *context, const struct error *err)
{
    api_on_json(context, NULL, err);
}

static void kill_sandbox(struct api_call *call)
{
    session_delete(call->session, &call->actor, 0, on_done, call);
}

static const struct api_route routes[] = {
    {"POST", "/sandboxes", create, NULL, create_fields, API_IDEMPOTENT, .access = ACCESS_MANAGE},
    {"POST", "/v2/sandboxes", create, NULL, create_fields, API_IDEMPOTENT, .access = ACCESS_MANAGE},
    {"DELETE", "/sandboxes/{session}", kill_sandbox, .access = ACCESS_HALT},
    {0},
};

static const struct api_route *const tables[] = {routes, NULL};

const struct api_front e2b_control_front = {tables, "", e2b_admit_key,
                                            .reply_error = e2b_reply_control_error};
