#include "callers.h"

#include "hutch/base/base64.h"
#include "hutch/base/memory.h"
#include "records.h"

#include <string.h>

/* Some SDKs refuse to send a key that does not start so. */
#define E2B_KEY_PREFIX "e2b_"

static bool is_known(const struct api_call *call, const char *key)
{
    struct actor holder = {0};
    struct error err;
    return auth_identify(call->core, key, &holder, &err) == 0;
}

/* The admin key has no prefix of its own. */
static int admit_respelled(struct api_call *call, const char *rest, struct error *err)
{
    auto_free char *ours = memory_format(KEY_PREFIX "%s", rest);
    int rc = auth_admit(call->core, is_known(call, rest) ? rest : ours, &call->actor, err);
    explicit_bzero(ours, strlen(ours));
    return rc;
}

int e2b_admit_key(struct api_call *call, struct error *err)
{
    const char *key = http_header(call->http, "X-API-KEY");
    if (!key)
        key = api_bearer_key(call);
    int rc =
        key && strncmp(key, E2B_KEY_PREFIX, strlen(E2B_KEY_PREFIX)) == 0 && !is_known(call, key)
            ? admit_respelled(call, key + strlen(E2B_KEY_PREFIX), err)
            : auth_admit(call->core, key, &call->actor, err);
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

int e2b_find_sandbox(struct api_call *call, struct error *err)
{
    int rc = session_find(call->core, &call->actor, call->route->access, call->actor.session_id,
                          &call->session, err);
    if (rc == 0)
        rc = session_check_alive(call->session, err);
    if (rc < 0 || session_is_awake(call->session) || e2b_wakes_for_traffic(call->session))
        return rc;
    return error_refuse(err, ERROR_SESSION_ENDED, "%s is paused, and only a connect resumes it",
                        session_id(call->session));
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
