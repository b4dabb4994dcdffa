#include "keeper.h"

#include "content.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/core/work.h"

enum { SWEEP_MS = 1000 };

struct task {
    struct list link;
    struct core *core;
    void (*run)(void *context);
    void (*on_done)(void *context);
    void *context;
};

struct discarding {
    struct core *core;
    json_t *digests;
};

static void advance(struct core *core);

static void run_task(void *context)
{
    const struct task *task = context;
    task->run(task->context);
}

static void on_task_done(void *context)
{
    auto_free struct task *task = context;
    task->on_done(task->context);
    task->core->skills->busy = false;
    keeper_tidy(task->core);
}

static void discard(void *context)
{
    const struct discarding *discarding = context;
    const char *digest = NULL;
    const json_t *value = NULL;
    struct error err;
    json_object_foreach (discarding->digests, digest, value)
        if (skill_content_discard(discarding->core->store, digest, &err) < 0)
            log_failure(&err);
}

static void on_discarded(void *context)
{
    auto_free struct discarding *discarding = context;
    json_decref(discarding->digests);
    discarding->core->skills->busy = false;
    advance(discarding->core);
}

static json_t *take_unwanted(struct skills *skills)
{
    json_t *digests = json_object();
    const char *digest = NULL;
    json_t *value = NULL;
    json_object_foreach (skills->unwanted, digest, value)
        if (!json_object_get(skills->counts, digest))
            (void)json_object_set(digests, digest, value);
    (void)json_object_clear(skills->unwanted);
    return digests;
}

static void advance(struct core *core)
{
    struct skills *skills = core->skills;
    if (skills->busy)
        return;
    json_auto_t *digests = take_unwanted(skills);
    skills->busy = json_object_size(digests) || !list_empty(&skills->tasks);
    if (json_object_size(digests)) {
        struct discarding *discarding = memory_alloc(sizeof(*discarding));
        *discarding = (struct discarding){core, json_incref(digests)};
        work_start(core->loop, discard, on_discarded, discarding);
    } else if (skills->busy) {
        work_start(core->loop, run_task, on_task_done,
                   container_of(list_shift(&skills->tasks), struct task, link));
    }
}

void keeper_run(struct core *core, void (*run)(void *context), void (*on_done)(void *context),
                void *context)
{
    struct task *task = memory_alloc(sizeof(*task));
    *task = (struct task){.core = core, .run = run, .on_done = on_done, .context = context};
    list_append(&core->skills->tasks, &task->link);
    advance(core);
}

void keeper_doubt(struct core *core, const char *digest)
{
    (void)json_object_set_new(core->skills->unwanted, digest, json_true());
}

static void on_sweep_due(uv_timer_t *timer)
{
    keeper_tidy(timer->data);
}

void keeper_tidy(struct core *core)
{
    struct skills *skills = core->skills;
    catalog_sweep(core);
    skills->sweeper.data = core;
    if (json_array_size(skills->withdrawn))
        (void)uv_timer_start(&skills->sweeper, on_sweep_due, SWEEP_MS, 0);
    advance(core);
}
