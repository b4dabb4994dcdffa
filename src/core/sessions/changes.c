/* The calls that make, change and end sessions. */
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/core/bundle.h"
#include "hutch/core/work.h"
#include "lifecycle.h"

#include <string.h>

const struct field session_delete_fields[] = {
    {"grace_ms", FIELD_INTEGER, .min = 0, .max = SESSION_MAX_GRACE_MS},
    {0},
};

struct creation {
    struct session *session;
    enum session_kind kind;
    void (*on_done)(void *context, struct session *session, const struct error *err);
    void *context;
    struct error err;
};

static void finish_creation(struct creation *creation, bool failed)
{
    creation->on_done(creation->context, failed ? NULL : creation->session,
                      failed ? &creation->err : NULL);
    session_release(creation->session);
    free(creation);
}

static void on_undone(void *context, const struct error *err)
{
    (void)err;
    finish_creation(context, true);
}

/* The row is written last. Until then the session belongs to nobody, so if the daemon dies, the
 * next one removes it. */
static void on_prepared(void *context, const struct error *err)
{
    struct creation *creation = context;
    struct session *session = creation->session;
    if (err)
        creation->err = *err;
    else if (session->core->winding_down)
        (void)core_check_ready(session->core, &creation->err);
    else if (session_check_alive(session, &creation->err) == 0) {
        session->stored = creation->kind == SESSION_KEPT;
        session->visible = session_save(session, &creation->err) == 0;
    }
    if (!session->visible) {
        session->stored = false;
        session_end(session, 0, on_undone, creation);
        return;
    }
    if (session->stored)
        log_info("session %s is running", session->id);
    finish_creation(creation, false);
}

static void on_first_start(void *context, const struct error *err)
{
    struct creation *creation = context;
    const struct session_spec *spec = &creation->session->spec;
    if (err || (strcmp(spec->workdir, SPEC_DEFAULT_WORKDIR) == 0 &&
                (strcmp(spec->user, SPEC_DEFAULT_USER) == 0 || strcmp(spec->user, "root") == 0)))
        on_prepared(creation, err);
    else
        bundle_prepare(creation->session, spec->user, spec->workdir, on_prepared, creation);
}

static int check_name(const struct core *core, const char *tenant, const char *name,
                      struct error *err)
{
    const struct session *holder = name ? session_by_name(core, tenant, name) : NULL;
    if (holder)
        return error_refuse(err, ERROR_NAME_IN_USE, "session %s already has the name \"%s\"",
                            holder->id, name);
    return 0;
}

int session_create(struct core *core, const struct actor *actor, const json_t *request,
                   enum session_kind kind,
                   void (*on_done)(void *context, struct session *session, const struct error *err),
                   void *context, struct error *err)
{
    struct session_spec spec = spec_make(&core->defaults, request);
    int rc = spec_check_request(request, err);
    if (rc == 0)
        rc = spec_check_size(&spec, err);
    if (rc == 0)
        rc = check_name(core, actor->tenant, spec.name, err);
    if (rc == 0 && core->winding_down)
        rc = core_check_ready(core, err);
    if (rc < 0) {
        spec_free(&spec);
        return rc;
    }
    char id[ID_SIZE];
    id_make(id, SESSION_ID_PREFIX);
    struct creation *creation = memory_alloc(sizeof(*creation));
    creation->session = session_new(core, id, actor->tenant, spec);
    creation->kind = kind;
    creation->on_done = on_done;
    creation->context = context;
    lifecycle_begin(creation->session);
    session_resume(creation->session, on_first_start, creation);
    return 0;
}

void session_resume(struct session *session,
                    void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(session, (struct wish){GOAL_RESUME, .on_done = on_done, .context = context});
}

void session_stop(struct session *session, void (*on_done)(void *context, const struct error *err),
                  void *context)
{
    lifecycle_request(session,
                      (struct wish){GOAL_STOP, REASON_REQUESTED, -1, NULL, on_done, context});
}

void session_end(struct session *session, int64_t grace_ms,
                 void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(session,
                      (struct wish){GOAL_END, REASON_REQUESTED, grace_ms, NULL, on_done, context});
}

int session_patch(struct session *session, json_t *request,
                  void (*on_done)(void *context, const struct error *err), void *context,
                  struct error *err)
{
    int64_t disk_mb = session->spec.limits.disk_mb;
    if (fields_integer(fields_get(request, "limits"), "disk_mb", disk_mb) != disk_mb)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"limits.disk_mb\" is fixed when a session is made");
    int rc = spec_check_request(request, err);
    if (rc == 0)
        lifecycle_request(session, (struct wish){GOAL_PATCH, .patch = json_incref(request),
                                                 .on_done = on_done, .context = context});
    return rc;
}
