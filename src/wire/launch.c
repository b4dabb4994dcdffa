#include "hutch/wire/launch.h"

void launch_put_limits(struct buffer *message, const struct limits *limits)
{
    wire_put_u32(message, limits->memory_mb);
    wire_put_u32(message, limits->millicpus);
    wire_put_u32(message, limits->pids);
    wire_put_u32(message, limits->disk_mb);
}

static uint32_t get_between(struct wire_reader *reader, uint32_t min, uint32_t max)
{
    uint32_t value = wire_get_u32(reader);
    if (value < min || value > max)
        reader->failed = true;
    return value;
}

struct limits launch_get_limits(struct wire_reader *reader)
{
    struct limits limits;
    limits.memory_mb = get_between(reader, LIMIT_MIN_MEMORY_MB, LIMIT_MAX_MEMORY_MB);
    limits.millicpus = get_between(reader, LIMIT_MIN_MILLICPUS, LIMIT_MAX_MILLICPUS);
    limits.pids = get_between(reader, LIMIT_MIN_PIDS, LIMIT_MAX_PIDS);
    limits.disk_mb = get_between(reader, LIMIT_MIN_DISK_MB, LIMIT_MAX_DISK_MB);
    return limits;
}
