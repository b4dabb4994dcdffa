/* The front matter's YAML. People write prose in it without quotes, so where YAML would refuse a
 * value or make something else of it, the quotes are put in and it is read again. */
#include "hutch/base/memory.h"
#include "hutch/data/text.h"
#include "hutch/data/yaml.h"
#include "reading.h"

#include <string.h>

/* Clients are given the front matter, with each alias written out. */
enum { MAX_EXPANDED_BYTES = 8 * SKILL_MAX_FRONT_MATTER_BYTES };

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* A key at the start of a line, with the indented and blank lines that follow. */
struct entry {
    const char *start;
    size_t key_length; /* 0 for a line that is anything else. */
    const char *value; /* With no space at either end. */
    size_t value_length;
    const char *end;
};

static struct entry entry_at(const char *start)
{
    struct entry entry = {start, strspn(start, KEY_CHARACTERS), .end = skill_next_line(start)};
    const char *colon = start + entry.key_length;
    if (!entry.key_length || *colon != ':' || !strchr(" \t\n", colon[1]))
        return (struct entry){start, .value = entry.end, .end = entry.end};
    while (*entry.end && strchr(" \t\n", *entry.end))
        entry.end = skill_next_line(entry.end);
    const char *last = entry.end;
    while (strchr(" \t\n", last[-1]))
        last--;
    entry.value = last == colon + 1 ? last : colon + 1 + strspn(colon + 1, " \t\n");
    entry.value_length = (size_t)(last - entry.value);
    return entry;
}

static bool has_key(const struct entry *entry, const char *key)
{
    return entry->key_length == strlen(key) && memcmp(entry->start, key, entry->key_length) == 0;
}

static bool value_has(const struct entry *entry, const char *text)
{
    return memmem(entry->value, entry->value_length, text, strlen(text));
}

static struct entry find_entry(const struct skill_reading *reading, const char *key)
{
    struct entry entry = entry_at(buffer_text(&reading->yaml));
    while (*entry.start && !has_key(&entry, key))
        entry = entry_at(entry.end);
    return entry;
}

size_t skill_front_matter_line(const struct skill_reading *reading, const char *key)
{
    struct entry entry = find_entry(reading, key);
    return *entry.start ? skill_line_of(reading->yaml.data, entry.start) : 0;
}

static bool is_unquoted(const struct entry *entry)
{
    return entry->value_length && !strchr("\"'|>&!#", *entry->value);
}

static bool is_prose(const struct entry *entry)
{
    return has_key(entry, "name") || has_key(entry, "description");
}

/* Why YAML cannot take the value for text, or NULL. */
static const char *find_obstacle(const struct entry *entry)
{
    if (!is_unquoted(entry))
        return NULL;
    bool is_below = memchr(entry->start, '\n', (size_t)(entry->value - entry->start));
    char last = entry->value[entry->value_length - 1];
    if (is_below && !is_prose(entry))
        return NULL;
    if (*entry->value == '[' && last == ']' && (is_prose(entry) || value_has(entry, "] [")))
        return "starts with a bracket";
    if (strchr("[{", *entry->value))
        return NULL;
    if (value_has(entry, ": ") || value_has(entry, ":\n") || last == ':')
        return "has a colon";
    bool is_alias = *entry->value == '*' && !value_has(entry, " ");
    return strchr("`@%*", *entry->value) && !is_alias ? "starts with a sign of YAML's" : NULL;
}

/* YAML takes 2048 or `true` for something other than text. */
static bool is_mistyped(const json_t *value)
{
    return json_is_number(value) || json_is_boolean(value);
}

static void append_quoted(struct buffer *out, const struct entry *entry)
{
    const char *after = entry->value + entry->value_length;
    buffer_append(out, entry->start, (size_t)(entry->value - entry->start));
    buffer_append_text(out, "'");
    for (const char *at = entry->value; at < after; at++)
        buffer_append(out, *at == '\'' ? "''" : at, *at == '\'' ? 2 : 1);
    buffer_append_text(out, "'");
    buffer_append(out, after, (size_t)(entry->end - after));
}

/* `first` is what the text gave as it was, or NULL. No line moves. */
static void add_quotes(struct skill_reading *reading, const json_t *first)
{
    auto_buffer struct buffer yaml = buffer_take(&reading->yaml);
    for (struct entry entry = entry_at(buffer_text(&yaml)); *entry.start;
         entry = entry_at(entry.end)) {
        const json_t *value = json_object_getn(first, entry.start, entry.key_length);
        bool is_settled = json_is_string(value) || (first && !is_prose(&entry));
        const char *obstacle = is_settled ? NULL : find_obstacle(&entry);
        if (obstacle)
            skill_note_error(reading, skill_line_of(yaml.data, entry.start),
                             "the value of \"%.*s\" %s, so it needs quotes", (int)entry.key_length,
                             entry.start, obstacle);
        if (obstacle || (is_prose(&entry) && is_mistyped(value)))
            append_quoted(&reading->yaml, &entry);
        else
            buffer_append(&reading->yaml, entry.start, (size_t)(entry.end - entry.start));
    }
}

static int load(const struct skill_reading *reading, json_t **object)
{
    return yaml_load(reading->source->file_name, buffer_text(&reading->yaml), reading->yaml.size,
                     NULL, object, reading->err);
}

static int on_dumped(const char *data, size_t size, void *context)
{
    (void)data;
    size_t *total = context;
    *total += size;
    return *total > MAX_EXPANDED_BYTES ? -1 : 0;
}

int skill_front_matter_load(struct skill_reading *reading)
{
    json_t **object = &reading->document->front_matter;
    json_auto_t *first = NULL;
    (void)load(reading, &first);
    add_quotes(reading, first);
    int rc = load(reading, object);
    if (rc < 0)
        return rc;
    reading->document->is_mended |= !json_equal(first, *object);
    size_t total = 0;
    if (json_dump_callback(*object, on_dumped, &total, JSON_COMPACT) < 0)
        return skill_refuse(reading, 0, "aliases expand the front matter past %d KiB",
                            MAX_EXPANDED_BYTES / 1024);
    struct entry entry = find_entry(reading, "description");
    if (is_unquoted(&entry) && value_has(&entry, " #"))
        skill_note_warning(reading, skill_line_of(reading->yaml.data, entry.start),
                           "\" #\" starts a comment and ends the description; quote it to keep "
                           "the rest");
    return 0;
}
