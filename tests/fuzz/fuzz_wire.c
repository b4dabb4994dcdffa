/* The messages of init and the launcher. The type chooses a reader, and what that accepts must be
 * written back as the same bytes. */
#include "harness.h"
#include "hutch/wire/init.h"
#include "hutch/wire/launch.h"
#include "hutch/wire/range.h"

#define ECHO(name, type, get, put)                                                                 \
    static void echo_##name(struct wire_reader *reader, struct buffer *out)                        \
    {                                                                                              \
        type value = get(reader);                                                                  \
        put(out, &value);                                                                          \
    }

ECHO(spawn, struct spawn_request, init_get_spawn, init_put_spawn)
ECHO(task, struct task_label, init_get_task, init_put_task)
ECHO(search, struct task_search, init_get_search, init_put_search)
ECHO(read, struct read_request, init_get_read, init_put_read)
ECHO(context, struct context_report, init_get_context, init_put_context)
ECHO(service, struct service_definition, init_get_service, init_put_service)
ECHO(service_report, struct service_report, init_get_service_report, init_put_service_report)
ECHO(limits, struct limits, launch_get_limits, launch_put_limits)

static void echo_report(struct wire_reader *reader, struct buffer *out)
{
    struct process_report report = init_get_report(reader);
    init_get_cell_report(reader, &report);
    CHECK(report.status < PROCESS_STATUS_COUNT && report.duration_us <= INT64_MAX);
    for (int i = 0; i < CELL_CHANNEL_COUNT; i++)
        CHECK(reader->failed || report.output[i].size <= report.output[i].total_bytes);
    init_put_report(out, &report);
    init_put_cell_report(out, &report);
}

static void echo_view(struct wire_reader *reader, struct buffer *out)
{
    struct view view;
    launch_get_view(reader, &view);
    for (size_t i = 0; i < view.skill_count; i++)
        CHECK(!strchr(view.skills[i].target, '/') && !has_dot_part(view.skills[i].target));
    for (size_t i = 0; i < view.mount_count; i++)
        CHECK(*view.mounts[i].target == '/' && !has_dot_part(view.mounts[i].target));
    launch_put_view(out, &view);
}

static void echo_range(struct wire_reader *reader, struct buffer *out)
{
    range_put(out, range_get(reader));
}

static const struct kind {
    void (*echo)(struct wire_reader *reader, struct buffer *out);
    bool has_booleans; /* Any number but 0 comes back as 1. */
} kinds[] = {
    {echo_spawn},        {echo_task},       {echo_search},         {echo_read, true},
    {echo_context},      {echo_service},    {echo_service_report}, {echo_limits},
    {echo_report, true}, {echo_view, true}, {echo_range},
};

/* Gives how many bytes were read, or 0 if they were refused. */
static size_t echo(const struct kind *kind, const char *data, size_t size, struct buffer *out)
{
    struct wire_reader reader = wire_read(data, size);
    wire_begin(out, reader.type, reader.tag);
    kind->echo(&reader, out);
    CHECK(reader.left <= size);
    return reader.failed ? 0 : size - reader.left;
}

void fuzz(const char *data, size_t size)
{
    struct wire_reader reader = wire_read(data, size);
    struct error err;
    CHECK(wire_get_error(&reader, &err) < 0);
    CHECK(err.code < ERROR_CODE_COUNT && strlen(err.message) < sizeof(err.message));

    const struct kind *kind = &kinds[reader.type % COUNT_OF(kinds)];
    auto_buffer struct buffer out = {0};
    auto_buffer struct buffer again = {0};
    size_t used = echo(kind, data, size, &out);
    if (!used)
        return;
    CHECK(out.size == used && (kind->has_booleans || memcmp(out.data, data, used) == 0));
    CHECK(echo(kind, out.data, used, &again) == used && same_bytes(&out, &again));
    CHECK(!echo(kind, out.data, used - 1, &again));
}
