/* What an actor may do, and to which sessions. */
#include "../sessions/lifecycle.h"
#include "auth.h"

#include <string.h>

static const struct rule {
    enum role least_role;
    bool for_tokens;     /* In their own session. */
    bool across_tenants; /* For the host's admins, by a session's id. */
} rules[] = {
    [ACCESS_HOST] = {ROLE_ADMIN, .across_tenants = true},
    [ACCESS_TENANT] = {ROLE_ADMIN},
    [ACCESS_MANAGE] = {ROLE_AGENT},
    [ACCESS_WORK] = {ROLE_AGENT, .for_tokens = true},
    [ACCESS_HALT] = {ROLE_AGENT, .for_tokens = true, .across_tenants = true},
    [ACCESS_INSPECT] = {ROLE_VIEWER, .for_tokens = true},
    [ACCESS_READ] = {ROLE_VIEWER, .for_tokens = true, .across_tenants = true},
    [ACCESS_INFO] = {ROLE_VIEWER, .for_tokens = true},
};

bool auth_operates_host(const struct actor *actor)
{
    return actor->role == ROLE_ADMIN && !actor->session_id[0] &&
           strcmp(actor->tenant, HOST_TENANT) == 0;
}

int auth_permit_in_session(const struct actor *actor, enum access access, struct error *err)
{
    const struct rule *rule = &rules[access];
    if (actor->session_id[0] && !rule->for_tokens)
        return error_refuse(err, ERROR_FORBIDDEN, "that takes a key, not a session token");
    if (access == ACCESS_HOST && !auth_operates_host(actor))
        return error_refuse(err, ERROR_FORBIDDEN,
                            "that takes an admin of the tenant \"" HOST_TENANT "\"");
    if (actor->role >= rule->least_role)
        return 0;
    return error_refuse(err, ERROR_FORBIDDEN, "that takes the role %s, and the caller's is %s",
                        auth_role_names[rule->least_role], auth_role_names[actor->role]);
}

int auth_permit(const struct actor *actor, enum access access, struct error *err)
{
    if (actor->session_id[0] && access != ACCESS_INFO)
        return error_refuse(err, ERROR_FORBIDDEN,
                            "a session token is good only for calls on its session");
    return auth_permit_in_session(actor, access, err);
}

int auth_permit_tenant(const struct actor *actor, enum access access, const char *tenant,
                       struct error *err)
{
    int rc = auth_permit(actor, access, err);
    if (rc < 0 || strcmp(tenant, actor->tenant) == 0 || auth_operates_host(actor))
        return rc;
    return error_refuse(err, ERROR_FORBIDDEN,
                        "only an admin of the tenant \"" HOST_TENANT "\" may name other tenants");
}

int auth_permit_file_call(const struct actor *actor, const json_t *request, struct error *err)
{
    if (!actor || !actor->session_id[0] || !fields_boolean(request, "allow_protected", false))
        return 0;
    return error_refuse(err, ERROR_FORBIDDEN, "a session token cannot use allow_protected");
}

/* Work queues behind a stop or a pause that is waiting its turn, and would undo it. */
bool session_is_awake(const struct session *session)
{
    bool running = session->phase == PHASE_RUNNING ||
                   (session->phase == PHASE_ADJUSTING && session->state == STATE_RUNNING);
    return running && !wishes_include(session, GOAL_STOP) && !wishes_include(session, GOAL_PAUSE);
}

int auth_check_viewable(const struct session *session, struct error *err)
{
    if (session_is_awake(session))
        return 0;
    int rc = session_check_alive(session, err);
    return rc < 0 ? rc
                  : error_refuse(err, ERROR_CONFLICT,
                                 "session %s is not running, and neither a viewer nor a call with "
                                 "resume=false resumes it",
                                 session->id);
}

int session_find(struct core *core, const struct actor *actor, enum access access,
                 const char *id_or_name, struct session **session, struct error *err)
{
    int rc = auth_permit_in_session(actor, access, err);
    if (rc < 0)
        return rc;
    bool anywhere = rules[access].across_tenants && auth_operates_host(actor) &&
                    id_matches(id_or_name, SESSION_ID_PREFIX);
    struct session *found = NULL;
    rc = session_look_up(core, anywhere ? NULL : actor->tenant, id_or_name, &found, err);
    if (rc < 0)
        return rc;
    if (actor->session_id[0] && strcmp(actor->session_id, found->id) != 0)
        rc = error_refuse(err, ERROR_NOT_FOUND, "there is no session \"%s\"", id_or_name);
    else if (access == ACCESS_INSPECT && actor->role == ROLE_VIEWER)
        rc = auth_check_viewable(found, err);
    if (rc < 0) {
        session_release(found);
        return rc;
    }
    if (access == ACCESS_WORK || access == ACCESS_INSPECT || access == ACCESS_MANAGE)
        lifecycle_note_caller(found, actor);
    *session = found;
    return 0;
}
