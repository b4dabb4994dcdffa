/* What a sandbox has used over time. */
#include "control.h"
#include "hutch/base/memory.h"
#include "hutch/core/samples.h"
#include "hutch/data/text.h"
#include "records.h"

#include <math.h>

static const struct field range_fields[] = {
    {"start", FIELD_INTEGER},
    {"end", FIELD_INTEGER},
    {0},
};

/* E2B's 100% is all of a sandbox's processors. */
static double cpu_percent(const struct sample *sample, const struct sample *before,
                          json_int_t cpu_count)
{
    if (sample->at_ms <= before->at_ms || sample->cpu_ms <= before->cpu_ms)
        return 0;
    double share = (double)(sample->cpu_ms - before->cpu_ms) /
                   (double)((sample->at_ms - before->at_ms) * cpu_count);
    return share < 1 ? ceil(share * 10000) / 100 : 100;
}

static json_int_t limit_bytes(const json_t *limits, const char *name)
{
    return fields_integer(limits, name, 0) * (json_int_t)MIB;
}

static json_t *describe(const struct sample *sample, const struct sample *before,
                        const json_t *limits)
{
    json_int_t cpu_count = e2b_cpu_count(limits);
    return json_pack("{so sI sI sf sI sI sI sI sI}", "timestamp", text_time(sample->at_ms),
                     "timestampUnix", (json_int_t)(sample->at_ms / 1000), "cpuCount", cpu_count,
                     "cpuUsedPct", cpu_percent(sample, before, cpu_count), "memUsed",
                     (json_int_t)sample->memory_bytes, "memTotal", limit_bytes(limits, "memory_mb"),
                     "memCache", (json_int_t)sample->cache_bytes, "diskUsed",
                     (json_int_t)sample->disk_bytes, "diskTotal", limit_bytes(limits, "disk_mb"));
}

static void get_metrics(struct api_call *call)
{
    int64_t start_s = fields_integer(call->query, "start", 0);
    int64_t end_s = fields_integer(call->query, "end", INT64_MAX);
    if (start_s > end_s) {
        struct error err;
        (void)error_refuse(&err, ERROR_INVALID_ARGUMENT, "\"start\" is after \"end\"");
        api_reply_error(call, &err);
        return;
    }
    json_auto_t *settings = session_describe_settings(call->session);
    const struct sample birth = {.at_ms = session_created_at_ms(call->session)};
    size_t count = 0;
    const struct sample *samples = samples_of(call->session, &count);
    json_t *metrics = json_array();
    for (size_t i = 0; i < count; i++)
        if (samples[i].at_ms / 1000 >= start_s && samples[i].at_ms / 1000 <= end_s)
            (void)json_array_append_new(metrics, describe(&samples[i], i ? &samples[i - 1] : &birth,
                                                          fields_get(settings, "limits")));
    api_reply(call, 200, metrics);
}

const struct api_route e2b_metric_routes[] = {
    {"GET", "/sandboxes/{session}/metrics", get_metrics, range_fields, .access = ACCESS_READ},
    {0},
};
