#include "callers.h"

#include "hutch/base/base64.h"
#include "hutch/base/memory.h"
#include "records.h"

#include <string.h>

int e2b_admit_key(struct api_call *call, struct error *err)
{
    const char *key = http_header(call->http, "X-API-KEY");
    if (!key)
        key = api_bearer_key(call);
    auto_free char *ours = api_respell_key(call, key);
    int rc = auth_admit(call->core, ours ? ours : key, &call->actor, err);
    if (ours)
        explicit_bzero(ours, strlen(ours));
    if (rc == 0 || err->code != ERROR_UNAUTHENTICATED)
        return rc;
    return error_hint(err, rc,
                      "Set E2B_API_KEY to \"" E2B_KEY_PREFIX "\" and the hex digits of a key.");
}

int e2b_admit_pass_for(struct api_call *call, const char *id, enum pass_secret kind,
                       const char *secret, struct error *err)
{
    int rc = pass_admit(call->core, id, kind, secret, &call->actor, err);
    if (rc < 0 && err->code == ERROR_NOT_FOUND)
        err->code = ERROR_SESSION_ENDED;
    return rc;
}

int e2b_admit_pass(struct api_call *call, enum pass_secret kind, const char *secret,
                   struct error *err)
{
    const char *id = http_header(call->http, "E2b-Sandbox-Id");
    if (!id)
        return error_refuse(err, ERROR_UNAUTHENTICATED, "the header E2b-Sandbox-Id is missing");
    return e2b_admit_pass_for(call, id, kind, secret, err);
}

int e2b_admit_access_token(struct api_call *call, struct error *err)
{
    return e2b_admit_pass(call, PASS_FOR_WORK, http_header(call->http, "X-Access-Token"), err);
}

int e2b_check_reachable(const struct session *session, struct error *err)
{
    int rc = session_check_alive(session, err);
    if (rc < 0 || session_is_awake(session) || e2b_wakes_for_traffic(session))
        return rc;
    return error_refuse(err, ERROR_SESSION_ENDED, "%s %s, and only a connect resumes it",
                        session_id(session),
                        session_has_crashed(session) ? "has crashed" : "is paused");
}

int e2b_find_sandbox(struct api_call *call, struct error *err)
{
    int rc = session_find(call->core, &call->actor, call->route->access, call->actor.session_id,
                          &call->session, err);
    return rc < 0 ? rc : e2b_check_reachable(call->session, err);
}

int e2b_chosen_user(const struct api_call *call, char **user, struct error *err)
{
    static const char scheme[] = "Basic ";
    const char *header = http_header(call->http, "Authorization");
    auto_buffer struct buffer pair = {0};
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0 &&
        base64_decode(&pair, header + strlen(scheme), strlen(header) - strlen(scheme)) < 0)
        return error_refuse(err, ERROR_UNAUTHENTICATED, "the user in Authorization is not base64");
    int length = (int)strcspn(buffer_text(&pair), ":");
    *user = length ? memory_format("%.*s", length, pair.data) : NULL;
    return 0;
}
