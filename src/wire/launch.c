#include "hutch/wire/launch.h"

#include "hutch/base/id.h"
#include "hutch/wire/layout.h"

#include <string.h>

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

static bool is_plain_name(const char *name, size_t length)
{
    return length > 2 || length > strspn(name, ".");
}

bool launch_path_is_plain(const char *path)
{
    do {
        size_t length = *path == '/' ? strcspn(++path, "/") : 0;
        if (!is_plain_name(path, length))
            return false;
        path += length;
    } while (*path);
    return true;
}

static bool is_file_name(const char *name)
{
    return !strchr(name, '/') && is_plain_name(name, strlen(name));
}

static void put_mounts(struct buffer *message, const struct view_mount *mounts, size_t count)
{
    wire_put_u32(message, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        wire_put_string(message, mounts[i].source);
        wire_put_string(message, mounts[i].target);
    }
}

void launch_put_view(struct buffer *message, const struct view *view)
{
    wire_put_string(message, view->image);
    wire_put_u32(message, view->has_draft);
    wire_put_string(message, view->volume);
    wire_put_u32(message, view->serves_volume);
    put_mounts(message, view->skills, view->skill_count);
    put_mounts(message, view->mounts, view->mount_count);
}

static size_t get_mounts(struct wire_reader *reader, struct view_mount *mounts, uint32_t most,
                         bool (*is_valid)(const char *text))
{
    size_t count = get_between(reader, 0, most);
    for (size_t i = 0; i < count && !reader->failed; i++) {
        mounts[i].source = wire_get_string(reader);
        mounts[i].target = wire_get_string(reader);
        if (!is_valid(mounts[i].source) || !is_valid(mounts[i].target))
            reader->failed = true;
    }
    return reader->failed ? 0 : count;
}

static const char *get_optional_id(struct wire_reader *reader, const char *prefix)
{
    const char *id = wire_get_string(reader);
    if (*id && !id_matches(id, prefix))
        reader->failed = true;
    return *id ? id : NULL;
}

void launch_get_view(struct wire_reader *reader, struct view *view)
{
    view->image = get_optional_id(reader, IMAGE_ID_PREFIX);
    view->has_draft = wire_get_u32(reader);
    view->volume = get_optional_id(reader, VOLUME_ID_PREFIX);
    view->serves_volume = wire_get_u32(reader);
    view->skill_count = get_mounts(reader, view->skills, VIEW_MAX_SKILLS, is_file_name);
    view->mount_count = get_mounts(reader, view->mounts, VIEW_MAX_MOUNTS, launch_path_is_plain);
}
