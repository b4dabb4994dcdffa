/* The calls that change and end sessions. */
#include "compose.h"
#include "lifecycle.h"

const struct field session_delete_fields[] = {
    {"grace_ms", FIELD_INTEGER, .min = 0, .max = SESSION_MAX_GRACE_MS},
    {0},
};

void session_resume(struct session *session, const struct actor *actor,
                    void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(session,
                      (struct wish){GOAL_RESUME, REASON_NONE, 0, NULL, on_done, context, actor});
}

void session_pause(struct session *session, const struct actor *actor,
                   void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(
        session, (struct wish){GOAL_PAUSE, REASON_REQUESTED, 0, NULL, on_done, context, actor});
}

void session_stop(struct session *session, const struct actor *actor,
                  void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(
        session, (struct wish){GOAL_STOP, REASON_REQUESTED, -1, NULL, on_done, context, actor});
}

void session_delete(struct session *session, const struct actor *actor, int64_t grace_ms,
                    void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(session, (struct wish){GOAL_END, REASON_REQUESTED, grace_ms, NULL, on_done,
                                             context, actor});
}

void session_end(struct session *session, int64_t grace_ms,
                 void (*on_done)(void *context, const struct error *err), void *context)
{
    session_delete(session, NULL, grace_ms, on_done, context);
}

int session_patch(struct session *session, const struct actor *actor, json_t *request,
                  void (*on_done)(void *context, const struct error *err), void *context,
                  struct error *err)
{
    int64_t disk_mb = session->spec.limits.disk_mb;
    if (fields_integer(fields_get(request, "limits"), "disk_mb", disk_mb) != disk_mb)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"limits.disk_mb\" is fixed when a session is made");
    int rc = compose_check_max(session->core, actor, &session->spec, request, err);
    if (rc == 0)
        rc = lease_check(request, session->spec.lifetime_s, err);
    if (rc == 0)
        lifecycle_request(session,
                          (struct wish){GOAL_PATCH, .patch = json_incref(request),
                                        .on_done = on_done, .context = context, .actor = actor});
    return rc;
}
