#include "helper.h"

#include "hutch/base/memory.h"

struct opening {
    struct session *helper;
    void (*on_done)(void *context, struct session *helper, const struct error *err);
    void *context;
};

static void on_started(void *context, const struct error *err)
{
    auto_free struct opening *opening = context;
    if (err)
        helper_close(take_ptr(&opening->helper), NULL, NULL);
    opening->on_done(opening->context, opening->helper, err);
}

struct session *helper_new(struct core *core, const json_t *fields)
{
    auto_spec struct session_spec base = spec_make(NULL, NULL);
    base.limits =
        (struct limits){.memory_mb = 1024, .millicpus = 2000, .pids = 64, .disk_mb = 4096};
    base.idle_timeout_s = base.lifetime_s = base.keep_stopped_s = 0;
    char id[ID_SIZE];
    id_make(id, SESSION_ID_PREFIX);
    struct session *helper = session_new(core, id, "", spec_make(&base, fields));
    lifecycle_begin(helper);
    return helper;
}

void helper_start(struct session *helper,
                  void (*on_done)(void *context, struct session *helper, const struct error *err),
                  void *context)
{
    struct opening *opening = memory_alloc(sizeof(*opening));
    *opening = (struct opening){helper, on_done, context};
    lifecycle_request(helper,
                      (struct wish){GOAL_RESUME, .on_done = on_started, .context = opening});
}

void helper_open(struct core *core, enum helper_kind kind,
                 void (*on_done)(void *context, struct session *helper, const struct error *err),
                 void *context)
{
    struct session *helper = helper_new(core, NULL);
    helper->spec.has_draft = kind == HELPER_WITH_DRAFT;
    helper_start(helper, on_done, context);
}

void helper_keep_image(struct session *helper, const char *image_id,
                       void (*on_done)(void *context, const struct error *err), void *context)
{
    lifecycle_request(helper, (struct wish){GOAL_STOP, REASON_REQUESTED});
    lifecycle_request(helper,
                      (struct wish){GOAL_COPY, .copy = LAUNCH_KEEP_IMAGE, .on_done = on_done,
                                    .context = context, .snapshot = image_id});
}

void helper_close(struct session *helper, void (*on_done)(void *context, const struct error *err),
                  void *context)
{
    session_end(helper, 0, on_done, context);
    session_release(helper);
}
