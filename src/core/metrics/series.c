#include "series.h"

#include "../state.h"
#include "hutch/base/memory.h"

#include <inttypes.h>
#include <string.h>

static const uint64_t bounds_us[] = {
    250,    500,    1000,    2500,    5000,     10000,    25000,     50000,
    100000, 250000, 1000000, 2500000, 10000000, 30000000, 120000000,
};

static const struct family {
    const char *name;
    const char *help;
    bool is_histogram;
    const char *labels[2];
} families[METRIC_COUNT] = {
    [METRIC_REQUEST_DURATION] = {"hutch_http_request_duration_seconds",
                                 "From a request's headers to its answer or its stream's start.",
                                 true,
                                 {"method", "route"}},
    [METRIC_START_DURATION] = {"hutch_session_start_duration_seconds",
                               "From a session's admission until it runs, new or resumed.", true},
    [METRIC_COMMAND_DURATION] = {"hutch_command_duration_seconds",
                                 "How long commands, cells and processes ran.",
                                 true,
                                 {"kind"}},
    [METRIC_COMMANDS] = {"hutch_commands_total",
                         "Commands, cells and processes that have ended.",
                         false,
                         {"kind", "status"}},
    [METRIC_ERRORS] = {"hutch_http_errors_total",
                       "Requests answered with an error.",
                       false,
                       {"code"}},
    [METRIC_EGRESS_CONNECTIONS] = {"hutch_egress_connections_total",
                                   "Sessions' connections that have ended or were refused.",
                                   false,
                                   {"via", "reason"}},
    [METRIC_EGRESS_BYTES] = {"hutch_egress_bytes_total",
                             "What those connections carried.",
                             false,
                             {"direction"}},
    [METRIC_UPSTREAM_REQUESTS] = {"hutch_upstream_requests_total",
                                  "Requests that sessions made to the broker's upstreams.",
                                  false,
                                  {"upstream", "outcome"}},
    [METRIC_UPSTREAM_DURATION] = {"hutch_upstream_duration_seconds",
                                  "From a request to an upstream until the end of its reply.",
                                  true,
                                  {"upstream"}},
};

struct series {
    struct series *next;
    const char *values[2];
    uint64_t count;
    uint64_t sum_us;
    uint64_t buckets[COUNT_OF(bounds_us) + 1]; /* Not cumulative. */
};

static struct series *find(struct series **slot, const char *first, const char *second)
{
    for (; *slot; slot = &(*slot)->next)
        if (strcmp((*slot)->values[1], second) == 0 && strcmp((*slot)->values[0], first) == 0)
            return *slot;
    *slot = memory_alloc(sizeof(**slot));
    **slot = (struct series){.values = {first, second}};
    return *slot;
}

void metrics_observe(struct core *core, enum metric metric, const char *first, const char *second,
                     uint64_t duration_us)
{
    struct series *series = find(&core->series[metric], first, second);
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds_us) && duration_us > bounds_us[bucket])
        bucket++;
    series->buckets[bucket]++;
    series->count++;
    series->sum_us += duration_us;
}

void metrics_add(struct core *core, enum metric metric, const char *first, const char *second,
                 uint64_t amount)
{
    find(&core->series[metric], first, second)->count += amount;
}

void series_introduce(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void render_histogram(struct buffer *out, const char *name, const char *labels,
                             const struct series *series)
{
    const char *comma = *labels ? "," : "";
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(bounds_us); i++) {
        count += series->buckets[i];
        buffer_printf(out, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, labels, comma,
                      (double)bounds_us[i] / 1e6, count);
    }
    buffer_printf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma,
                  series->count);
    auto_free char *set = *labels ? memory_format("{%s}", labels) : memory_strdup("");
    buffer_printf(out, "%s_sum%s %.6f\n%s_count%s %" PRIu64 "\n", name, set,
                  (double)series->sum_us / 1e6, name, set, series->count);
}

static void render(struct buffer *out, const struct family *family, const struct series *series)
{
    auto_buffer struct buffer labels = {0};
    for (size_t i = 0; i < COUNT_OF(family->labels) && family->labels[i]; i++)
        buffer_printf(&labels, "%s%s=\"%s\"", i ? "," : "", family->labels[i], series->values[i]);
    if (family->is_histogram)
        render_histogram(out, family->name, buffer_text(&labels), series);
    else
        buffer_printf(out, "%s{%s} %" PRIu64 "\n", family->name, labels.data, series->count);
}

void series_render(const struct core *core, struct buffer *out)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const struct family *family = &families[metric];
        series_introduce(out, family->name, family->is_histogram ? "histogram" : "counter",
                         family->help);
        for (const struct series *series = core->series[metric]; series; series = series->next)
            render(out, family, series);
    }
}
