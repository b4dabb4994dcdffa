#include "transcript.h"

#include "adapter.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 8 * 1024 * 1024,
    MAX_LINE_VALUES = 100000,
    DEFAULT_TEXT_BYTES = 1024 * 1024,
    MAX_NOTE_BYTES = 2048,
    /* For one call of transcript_add(), since the loop is to send them. */
    MAX_PROGRESS_ITEMS = 256,
    ESCAPE_BYTES = 6,
};

enum half { HALF_NONE, HALF_HIGH, HALF_LOW };

/* JavaScript reads no larger integer exactly. */
#define MAX_COUNT ((INT64_C(1) << 53) - 1)

/* NULL for null too, and for a NULL path. */
static json_t *follow_path(json_t *value, const char *path)
{
    for (const char *end; path && value; path = end + 1) {
        end = strchrnul(path, '.');
        size_t length = (size_t)(end - path);
        value = json_is_array(value) && strspn(path, "0123456789") == length
                    ? json_array_get(value, strtoul(path, NULL, 10))
                    : json_object_getn(value, path, length);
        if (!*end)
            return json_is_null(value) ? NULL : value;
    }
    return NULL;
}

static bool matches(json_t *value, json_t *conditions)
{
    const char *path = NULL;
    const json_t *wanted = NULL;
    json_object_foreach (conditions, path, wanted) {
        const json_t *found = follow_path(value, path);
        if (!json_equal(found ? found : json_null(), wanted))
            return false;
    }
    return true;
}

static json_t *string_at(json_t *value, const json_t *path)
{
    json_t *found = follow_path(value, json_string_value(path));
    return json_is_string(found) ? found : NULL;
}

static json_t *first_string_at(json_t *value, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        json_t *found = string_at(value, json_array_get(paths, i));
        if (json_string_length(found))
            return found;
    }
    return NULL;
}

static json_t *head_of(const json_t *string, size_t max_bytes)
{
    const char *data = json_string_value(string);
    size_t size = number_min(json_string_length(string), max_bytes);
    return json_stringn_nocheck(data, size - utf8_unfinished_tail(data, size));
}

static void replace(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

static void tell(struct transcript *transcript, const char *kind, const json_t *text)
{
    if (!transcript->progress)
        transcript->progress = json_array();
    if (json_string_length(text) && json_array_size(transcript->progress) < MAX_PROGRESS_ITEMS)
        (void)json_array_append_new(transcript->progress, json_pack("{ss so}", "kind", kind, "text",
                                                                    head_of(text, MAX_NOTE_BYTES)));
}

/* The first counts, since a CLI may name its own helpers' conversations later. */
static void take_id(struct transcript *transcript, json_t *id)
{
    if (!id || transcript->conversation_id || json_string_length(id) > ADAPTER_MAX_WORD_BYTES ||
        strlen(json_string_value(id)) != json_string_length(id) ||
        adapter_word_rule(json_string_value(id)))
        return;
    const json_t *asked = fields_get(transcript->request, "conversation_id");
    if (asked && fields_boolean(transcript->adapter, "keeps_id", false) && !json_equal(asked, id)) {
        transcript->halt = HALT_OTHER_CONVERSATION;
        return;
    }
    transcript->conversation_id = json_incref(id);
    tell(transcript, "conversation", id);
}

static void take_text(struct transcript *transcript, const json_t *text)
{
    if (!text)
        return;
    transcript->may_lack_answer = false;
    int64_t max_bytes = fields_integer(transcript->request, "max_output_bytes", DEFAULT_TEXT_BYTES);
    replace(&transcript->text, head_of(text, (size_t)max_bytes));
    transcript->text_dropped_bytes =
        json_string_length(text) - json_string_length(transcript->text);
}

static void take_tool(struct transcript *transcript, const json_t *name, const json_t *detail)
{
    if (!name)
        return;
    json_auto_t *short_name = head_of(name, ADAPTER_MAX_WORD_BYTES);
    json_auto_t *short_detail = detail ? head_of(detail, MAX_NOTE_BYTES) : NULL;
    json_auto_t *text = json_sprintf("%s%s%s", json_string_value(short_name), detail ? ": " : "",
                                     detail ? json_string_value(short_detail) : "");
    tell(transcript, "tool", text);
}

static void add_counts(struct transcript *transcript, const json_t *rule, json_t *value)
{
    for (size_t count = 0; count < TRANSCRIPT_COUNTS; count++) {
        const json_t *paths = fields_get(rule, adapter_count_names[count]);
        for (size_t i = 0; i < json_array_size(paths); i++) {
            const json_t *found = follow_path(value, json_string_value(json_array_get(paths, i)));
            json_int_t more = json_integer_value(found);
            json_int_t sum = json_integer_value(transcript->counts[count]);
            if (json_is_integer(found) && more >= 0)
                replace(&transcript->counts[count],
                        json_integer(more > MAX_COUNT - sum ? MAX_COUNT : sum + more));
        }
    }
}

/* A CLI that has been given the limit keeps to it by itself, and ends more tidily. */
static void count_turn(struct transcript *transcript)
{
    if (++transcript->turns != fields_integer(transcript->request, "max_turns", 0) ||
        fields_get(transcript->adapter, "max_turns"))
        return;
    transcript->out_of_turns = true;
    transcript->halt = HALT_OUT_OF_TURNS;
}

static void apply(struct transcript *transcript, const json_t *rule, json_t *value)
{
    take_id(transcript, string_at(value, fields_get(rule, "conversation_id")));
    if (transcript->halt)
        return;
    const json_t *message = string_at(value, fields_get(rule, "message"));
    tell(transcript, "message", message);
    take_text(transcript, message);
    take_text(transcript, string_at(value, fields_get(rule, "text")));
    take_tool(transcript, string_at(value, fields_get(rule, "tool")),
              first_string_at(value, fields_get(rule, "detail")));
    const json_t *notice = string_at(value, fields_get(rule, "notice"));
    tell(transcript, "notice", notice);
    if (notice)
        replace(&transcript->last_notice, head_of(notice, MAX_NOTE_BYTES));
    if (fields_get(rule, "failure")) {
        const json_t *cause = first_string_at(value, fields_get(rule, "failure"));
        replace(&transcript->failure,
                cause ? head_of(cause, MAX_NOTE_BYTES) : json_string("it gave no cause"));
    }
    add_counts(transcript, rule, value);
    if (fields_boolean(rule, "out_of_turns", false))
        transcript->out_of_turns = true;
    if (fields_boolean(rule, "next_turn", false))
        count_turn(transcript);
}

static void apply_rules(struct transcript *transcript, json_t *line)
{
    const json_t *rules = fields_get(transcript->adapter, "lines");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        if (!matches(line, fields_get(rule, "when")))
            continue;
        const char *each = fields_string(rule, "each", NULL);
        if (!each)
            apply(transcript, rule, line);
        const json_t *items = follow_path(line, each);
        for (size_t item = 0; item < json_array_size(items); item++)
            if (matches(json_array_get(items, item), fields_get(rule, "where")))
                apply(transcript, rule, json_array_get(items, item));
    }
}

/* Which half of a surrogate pair the escape at the start of `text` is, if any. */
static enum half half_at(const char *text)
{
    if (strncmp(text, "\\u", 2) != 0 || tolower((unsigned char)text[2]) != 'd' ||
        !isxdigit((unsigned char)text[3]) || !isxdigit((unsigned char)text[4]) ||
        !isxdigit((unsigned char)text[5]) || text[3] < '8')
        return HALF_NONE;
    return strchr("89abAB", text[3]) ? HALF_HIGH : HALF_LOW;
}

/* JavaScript prints half a pair where it has cut a string, and jansson would refuse the line. */
static void mend_surrogates(char *text)
{
    static const char replacement[ESCAPE_BYTES] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        enum half half = half_at(at);
        if (half == HALF_HIGH && half_at(at + ESCAPE_BYTES) == HALF_LOW)
            at += ESCAPE_BYTES;
        else if (half != HALF_NONE)
            memcpy(at, replacement, sizeof(replacement));
    }
}

static json_t *parse_line(struct buffer *text)
{
    if (text_count_values(text->data, text->size) > MAX_LINE_VALUES)
        return NULL;
    mend_surrogates(text->data);
    return json_loadb(text->data, text->size, JSON_ALLOW_NUL, NULL);
}

static void end_line(struct transcript *transcript)
{
    auto_buffer struct buffer text = buffer_take(&transcript->line);
    bool skips = transcript->skips_line;
    transcript->skips_line = false;
    size_t indent = strspn(buffer_text(&text), " \t\r");
    if (transcript->halt || (!skips && indent == text.size))
        return;
    json_auto_t *line = skips ? NULL : parse_line(&text);
    if (json_is_object(line)) {
        apply_rules(transcript, line);
        return;
    }
    transcript->skipped_lines++;
    if (buffer_text(&text)[indent] == '{')
        transcript->may_lack_answer = true;
}

void transcript_add(struct transcript *transcript, const char *data, size_t size)
{
    transcript->read_bytes += size;
    for (const char *end = data + size; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        size_t length = (size_t)((newline ? newline : end) - data);
        if (transcript->line.size + length > MAX_LINE_BYTES)
            transcript->skips_line = true;
        if (!transcript->skips_line)
            buffer_append(&transcript->line, data, length);
        if (!newline)
            return;
        end_line(transcript);
        data = newline + 1;
    }
}

void transcript_end(struct transcript *transcript)
{
    end_line(transcript);
}

json_t *transcript_usage(const struct transcript *transcript)
{
    json_t *usage = json_object();
    for (size_t i = 0; i < TRANSCRIPT_COUNTS; i++)
        (void)json_object_set(usage, adapter_count_names[i],
                              transcript->counts[i] ? transcript->counts[i] : json_null());
    (void)json_object_set_new(
        usage, "scope", json_string(fields_string(transcript->adapter, "usage_scope", "call")));
    return usage;
}

void transcript_free(struct transcript *transcript)
{
    json_decref(transcript->conversation_id);
    json_decref(transcript->text);
    json_decref(transcript->failure);
    json_decref(transcript->last_notice);
    json_decref(transcript->progress);
    for (size_t i = 0; i < TRANSCRIPT_COUNTS; i++)
        json_decref(transcript->counts[i]);
    buffer_free(&transcript->line);
}
