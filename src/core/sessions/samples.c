#include "samples.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/work.h"
#include "record.h"

enum { FRESH_MS = 1000, ITEMS_IN_A_STEP = 8 };

struct measuring {
    struct session *session;
    struct usage earlier;
    int64_t run_started_at_ms;
    struct sample sample;
};

struct round {
    struct core *core;
    struct measuring *items;
    size_t count;
};

static bool is_due(const struct session *session, int64_t now_ms, int64_t interval_ms)
{
    const struct samples *samples = &session->samples;
    return session->state == STATE_RUNNING && session->guest.link &&
           (!samples->count || now_ms - samples->items[samples->count - 1].at_ms >= interval_ms);
}

static struct measuring prepare(struct session *session)
{
    return (struct measuring){session, session->earlier_usage, session->state_changed_at_ms};
}

/* Of the session this reads only the id, which never changes. */
static void measure(const struct cgroup_layout *cgroups, struct measuring *measuring)
{
    const char *id = measuring->session->id;
    struct usage usage = usage_measure(cgroups, id, true, &measuring->earlier);
    uint64_t cache_bytes = number_min(usage_cache_bytes(cgroups, id), usage.memory_bytes);
    measuring->sample =
        (struct sample){clock_wall_ms(), usage.cpu_ms, usage.memory_bytes - cache_bytes,
                        cache_bytes, usage.disk_bytes};
}

/* One that stopped meanwhile was measured without its cgroups. */
static void keep(const struct measuring *measuring)
{
    struct session *session = measuring->session;
    struct samples *samples = &session->samples;
    if (!is_due(session, measuring->sample.at_ms, 1) ||
        session->state_changed_at_ms != measuring->run_started_at_ms)
        return;
    if (samples->count == SAMPLES_MAX) {
        samples->count /= 2;
        for (size_t i = 0; i < samples->count; i++)
            samples->items[i] = samples->items[2 * i + 1];
    } else if (samples->count % ITEMS_IN_A_STEP == 0) {
        samples->items =
            memory_resize(samples->items, samples->count + ITEMS_IN_A_STEP, sizeof(struct sample));
    }
    samples->items[samples->count++] = measuring->sample;
}

static void measure_all(void *context)
{
    struct round *round = context;
    for (size_t i = 0; i < round->count; i++)
        measure(&round->core->cgroups, &round->items[i]);
}

static void on_measured(void *context)
{
    auto_free struct round *round = context;
    for (size_t i = 0; i < round->count; i++) {
        keep(&round->items[i]);
        session_release(round->items[i].session);
    }
    round->core->sampling = false;
    free(round->items);
}

void samples_keep_house(struct core *core)
{
    if (core->sampling || core->winding_down)
        return;
    auto_free struct round *round = memory_alloc(sizeof(*round));
    round->core = core;
    int64_t now_ms = clock_wall_ms();
    list_each (link, &core->sessions) {
        struct session *session = container_of(link, struct session, link);
        if (!session->spec.sampled || !is_due(session, now_ms, SAMPLE_INTERVAL_MS))
            continue;
        if (round->count % 64 == 0)
            round->items = memory_resize(round->items, round->count + 64, sizeof(*round->items));
        round->items[round->count++] = prepare(session_hold(session));
    }
    core->sampling = round->count > 0;
    if (core->sampling)
        work_start(core->loop, measure_all, on_measured, take_ptr(&round));
}

const struct sample *samples_of(struct session *session, size_t *count)
{
    if (is_due(session, clock_wall_ms(), FRESH_MS)) {
        struct measuring measuring = prepare(session);
        measure(&session->core->cgroups, &measuring);
        keep(&measuring);
    }
    *count = session->samples.count;
    return session->samples.items;
}
