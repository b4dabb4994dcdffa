#include "result.h"

#include "request.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"

#include <string.h>
#include <sys/stat.h>

static const char *type_name(uint32_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "other";
}

static json_t *mode_text(uint32_t mode)
{
    return json_sprintf("%04o", mode & ALLPERMS);
}

json_t *files_result_entry(struct wire_reader *result)
{
    const char *path = wire_get_string(result);
    uint32_t mode = wire_get_u32(result);
    uint64_t size_bytes = number_min(wire_get_u64(result), INT64_MAX);
    int64_t modified_ms = (int64_t)wire_get_u64(result);
    const char *owner = wire_get_string(result);
    const char *link_target = wire_get_string(result);
    const char *slash = strrchr(path, '/');
    return json_pack("{so so ss sI so so so so*}", "path", text_string(path), "name",
                     text_string(slash && slash[1] ? slash + 1 : path), "type", type_name(mode),
                     "size_bytes", (json_int_t)size_bytes, "mode", mode_text(mode), "owner",
                     text_string(owner), "modified_at", text_time(modified_ms), "link_target",
                     S_ISLNK(mode) ? text_string(link_target) : NULL);
}

/* NULL if there is none. */
static json_t *read_metadata(struct wire_reader *result)
{
    json_auto_t *metadata = json_object();
    for (size_t bytes = 0; wire_get_u32(result);) {
        json_auto_t *key = text_string(wire_get_string(result));
        size_t size = 0;
        const char *value = wire_get_bytes(result, &size);
        bytes += strlen(WORKER_METADATA_PREFIX) + size;
        result->failed |= bytes > WORKER_MAX_METADATA_BYTES;
        (void)json_object_set_new(metadata, json_string_value(key),
                                  text_encode(value, size, TEXT_UTF8));
    }
    return json_object_size(metadata) ? take_ptr(&metadata) : NULL;
}

json_t *files_result_detailed_entry(struct wire_reader *result)
{
    struct wire_reader start = *result;
    (void)wire_get_string(&start);
    json_int_t mode = wire_get_u32(&start);
    json_t *entry = files_result_entry(result);
    const char *named_path = wire_get_string(result);
    const char *group = wire_get_string(result);
    const char *target = wire_get_string(result);
    json_int_t target_mode = wire_get_u32(result);
    (void)json_object_update_new(
        entry, json_pack("{so so sI so* so* so*}", "named_path", text_string(named_path), "group",
                         text_string(group), "st_mode", mode, "resolved_target",
                         target_mode ? text_string(target) : NULL, "target_st_mode",
                         target_mode ? json_integer(target_mode) : NULL, "metadata",
                         read_metadata(result)));
    return entry;
}

static json_t *read_series(struct wire_reader *result, json_t *(*read_item)(struct wire_reader *),
                           size_t max_count)
{
    json_t *items = json_array();
    while (wire_get_u32(result)) {
        if (json_array_size(items) == max_count ||
            json_array_append_new(items, read_item(result)) < 0)
            result->failed = true;
    }
    return items;
}

static json_t *read_listing(struct wire_reader *result, json_t *(*read_entry)(struct wire_reader *))
{
    json_t *entries = read_series(result, read_entry, FILES_MAX_LIMIT);
    const char *cursor = wire_get_string(result);
    return json_pack("{so so}", "entries", entries, "next_cursor",
                     text_string(*cursor ? cursor : NULL));
}

json_t *files_result_listing(struct wire_reader *result)
{
    return read_listing(result, files_result_entry);
}

json_t *files_result_detailed_listing(struct wire_reader *result)
{
    return read_listing(result, files_result_detailed_entry);
}

static json_t *read_collected_file(struct wire_reader *result)
{
    const char *path = wire_get_string(result);
    uint32_t mode = wire_get_u32(result);
    auto_buffer struct buffer content = {0};
    for (size_t size = 1; size;) {
        const char *piece = wire_get_bytes(result, &size);
        buffer_append(&content, piece, size);
    }
    enum text_encoding encoding = utf8_valid(content.data, content.size) ? TEXT_UTF8 : TEXT_BASE64;
    return json_pack("{so so ss so*}", "path", text_string(path), "content",
                     text_encode(content.data, content.size, encoding), "encoding",
                     text_encoding_names[encoding], "mode",
                     mode & S_IXUSR ? mode_text(mode & ACCESSPERMS) : NULL);
}

json_t *files_result_collected(struct wire_reader *result)
{
    return read_series(result, read_collected_file, WORKER_MAX_COLLECTED_FILES);
}

static const char *read_name(struct wire_reader *result, const char *const *names, size_t count)
{
    uint32_t index = wire_get_u32(result);
    if (index < count)
        return names[index];
    result->failed = true;
    return "";
}

json_t *files_result_view(struct wire_reader *result)
{
    static const char *const charsets[] = {
        [WORKER_UTF8] = "utf-8",
        [WORKER_UTF16LE] = "utf-16le",
        [WORKER_UTF16BE] = "utf-16be",
        [WORKER_LATIN1] = "latin-1",
    };
    const char *text = wire_get_string(result);
    json_int_t total_lines = wire_get_u32(result);
    bool truncated = wire_get_u32(result);
    const char *charset = read_name(result, charsets, COUNT_OF(charsets));
    return json_pack("{so sI sb ss}", "text", text_string(text), "total_lines", total_lines,
                     "truncated", truncated, "charset", charset);
}

json_t *files_result_edit(struct wire_reader *result)
{
    return json_pack("{sI}", "replaced", (json_int_t)wire_get_u32(result));
}

static const char *const changes[WORKER_CHANGE_COUNT] = {
    [WORKER_CREATED] = "created",
    [WORKER_MODIFIED] = "modified",
    [WORKER_DELETED] = "deleted",
};

static json_t *read_change(struct wire_reader *result)
{
    const char *path = wire_get_string(result);
    const char *change = read_name(result, changes, COUNT_OF(changes));
    return json_pack("{so ss}", "path", text_string(path), "change", change);
}

json_t *files_result_patch(struct wire_reader *result)
{
    return json_pack("{so}", "files",
                     read_series(result, read_change, 2 * WORKER_MAX_PATCHED_FILES));
}

static json_t *read_match(struct wire_reader *result)
{
    const char *path = wire_get_string(result);
    json_int_t line = wire_get_u32(result);
    const char *text = wire_get_string(result);
    bool cut = wire_get_u32(result);
    return json_pack("{so sI so so*}", "path", text_string(path), "line", line, "text",
                     text_string(text), "cut", cut ? json_true() : NULL);
}

json_t *files_result_search(struct wire_reader *result)
{
    json_t *matches = read_series(result, read_match, FILES_MAX_LIMIT);
    bool truncated = wire_get_u32(result);
    json_int_t skipped_files = wire_get_u32(result);
    return json_pack("{so sb sI}", "matches", matches, "truncated", truncated, "skipped_files",
                     skipped_files);
}

json_t *files_result_tracked(struct wire_reader *result)
{
    json_t *tracked = json_object();
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        (void)json_object_set_new(tracked, changes[i], json_array());
    while (wire_get_u32(result)) {
        const char *path = wire_get_string(result);
        json_t *paths = json_object_get(tracked, read_name(result, changes, COUNT_OF(changes)));
        if (json_array_size(paths) == WORKER_MAX_TRACKED_CHANGES ||
            json_array_append_new(paths, text_string(path)) < 0)
            result->failed = true;
    }
    (void)json_object_set_new(tracked, "truncated", json_boolean(wire_get_u32(result)));
    return tracked;
}

json_t *files_result_written(struct wire_reader *result)
{
    return json_pack("{sI}", "written", (json_int_t)wire_get_u32(result));
}

static json_t *read_event(struct wire_reader *result, enum worker_event last_type)
{
    static const char *const types[] = {
        [WORKER_EVENT_START] = "start",           [WORKER_EVENT_CREATED] = "created",
        [WORKER_EVENT_MODIFIED] = "modified",     [WORKER_EVENT_DELETED] = "deleted",
        [WORKER_EVENT_MOVED] = "moved",           [WORKER_EVENT_MOVED_OUT] = "moved_out",
        [WORKER_EVENT_ATTRIBUTES] = "attributes", [WORKER_EVENT_CAUGHT_UP] = "caught_up",
    };
    const char *type = read_name(result, types, (size_t)last_type + 1);
    const char *path = wire_get_string(result);
    const char *from = wire_get_string(result);
    bool is_directory = wire_get_u32(result);
    return json_pack("{ss so so* sb}", "type", type, "path", text_string(path), "from",
                     *from ? text_string(from) : NULL, "is_directory", is_directory);
}

json_t *files_result_event(struct wire_reader *result)
{
    return read_event(result, WORKER_EVENT_MOVED);
}

json_t *files_result_detailed_event(struct wire_reader *result)
{
    json_t *event = read_event(result, WORKER_EVENT_CAUGHT_UP);
    if (wire_get_u32(result))
        (void)json_object_set_new(event, "entry", files_result_detailed_entry(result));
    return event;
}
