#include "tool_watch.h"

#include "hutch/base/base64.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"
#include "tool_run.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    POLL_MS = 150,
    SETTLE_MS = 1000,
    WAIT_FOR_MS = 30 * 1000,
    SHOWN_BYTES = 12000, /* Of each channel, so that both fit in a result uncut. */
};

static const char *const channels[] = {"stdout", "stderr"};
enum { CHANNELS = COUNT_OF(channels) };

/* The use's `kept` has the newest `record`, and the `screen` or the text of each channel. */
struct watch {
    char id[ID_SIZE];
    bool settles;
    uint64_t deadline_ms;
    int64_t seen_bytes; /* At the poll before, or -1. */
    bool is_last_look;
    size_t channel;
    uint64_t starts[CHANNELS];
    uint64_t ends[CHANNELS];
};

static uint64_t now_ms(void)
{
    return clock_monotonic_us() / 1000;
}

static bool parse_cursor(const char *text, uint64_t offsets[CHANNELS])
{
    auto_free char *first = memory_format("%.*s", (int)strcspn(text, ":"), text);
    const char *second = strchr(text, ':');
    return second && number_parse(first, &offsets[0]) == 0 &&
           number_parse(second + 1, &offsets[1]) == 0;
}

const char *tool_watch_cursor_rule(const char *text)
{
    uint64_t offsets[CHANNELS];
    return !*text || parse_cursor(text, offsets) ? NULL : "must come from a result, or be \"0:0\"";
}

static uint64_t total_bytes(const json_t *record, size_t channel)
{
    return (uint64_t)fields_integer(record, channel ? "stderr_bytes" : "stdout_bytes", 0);
}

static bool is_running(const json_t *record)
{
    return strcmp(fields_string(record, "status", ""), "running") == 0;
}

static const char *awaited(const struct tool_use *use)
{
    const char *text = fields_string(use->arguments, "wait_for", "");
    return *text ? text : NULL;
}

static bool shows(const struct tool_use *use, const char *text)
{
    for (size_t i = 0; i < CHANNELS; i++) {
        const json_t *shown = fields_get(use->kept, channels[i]);
        if (shown &&
            memmem(json_string_value(shown), json_string_length(shown), text, strlen(text)))
            return true;
    }
    return false;
}

static void note_cursor(struct tool_use *use, const json_t *record)
{
    const struct watch *watch = use->state;
    bool has_more = false;
    for (size_t i = 0; i < CHANNELS; i++) {
        has_more |= watch->ends[i] + 3 < total_bytes(record, i);
        uint64_t skipped =
            (uint64_t)fields_integer(fields_get(use->kept, "skipped"), channels[i], 0);
        if (skipped)
            tool_result_note(&use->result, "%" PRIu64 " earlier bytes of %s are not shown", skipped,
                             channels[i]);
    }
    auto_free char *cursor = memory_format("%" PRIu64 ":%" PRIu64, watch->ends[0], watch->ends[1]);
    if (has_more || is_running(record))
        tool_result_note(&use->result, "%sread on with cursor \"%s\"",
                         has_more ? "there is more: " : "", cursor);
    tool_result_add_facts(&use->result, json_pack("{ss}", "cursor", cursor));
}

static void show(struct tool_use *use)
{
    static const char *const names[] = {"id", "pid", "status", NULL};
    const struct watch *watch = use->state;
    const json_t *record = fields_get(use->kept, "record");
    struct tool_result *result = &use->result;
    tool_result_add(result, fields_get(use->kept, "stdout"));
    if (json_string_length(fields_get(use->kept, "stderr")))
        tool_result_say(result, "[stderr]");
    tool_result_add(result, fields_get(use->kept, "stderr"));
    tool_result_copy_facts(result, record, names);
    tool_result_note(result, "%s %s %s", fields_get(record, "terminal") ? "terminal" : "process",
                     watch->id, is_running(record) ? "is running" : "has ended");
    if (!is_running(record))
        tool_run_show_ending(result, record);
    if (!fields_get(record, "terminal"))
        note_cursor(use, record);
    if (awaited(use)) {
        bool found = shows(use, awaited(use));
        tool_result_add_facts(result, json_pack("{sb}", "found", found));
        if (!found)
            tool_result_note(result, "the text of wait_for is not in the output that is shown");
    }
    tool_use_end(use);
}

static void poll_record(struct tool_use *use);

static void on_looked(struct tool_use *use)
{
    const struct watch *watch = use->state;
    if (watch->is_last_look || shows(use, awaited(use)))
        show(use);
    else
        poll_record(use);
}

static void on_screen(struct tool_use *use, json_t *screen)
{
    const json_t *lines = fields_get(screen, "lines");
    auto_buffer struct buffer text = {0};
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        buffer_append(&text, json_string_value(line), json_string_length(line));
        buffer_append_text(&text, "\n");
        used = json_string_length(line) ? text.size : used;
    }
    (void)json_object_set_new(use->kept, "stdout", json_stringn_nocheck(buffer_text(&text), used));
    tool_result_add_facts(&use->result,
                          json_pack("{sO}", "screen_cursor", fields_get(screen, "cursor")));
    on_looked(use);
}

static void read_channel(struct tool_use *use);

/* It comes in base64, since offsets count the process's own bytes and not repaired text. */
static void on_channel(struct tool_use *use, json_t *output)
{
    struct watch *watch = use->state;
    size_t channel = watch->channel++;
    const json_t *data = fields_get(output, "data");
    auto_buffer struct buffer bytes = {0};
    (void)base64_decode(&bytes, json_string_value(data),
                        number_min(json_string_length(data), SHOWN_BYTES / 3 * 4));
    uint64_t offset = (uint64_t)fields_integer(output, "offset", 0);
    bool is_all = fields_boolean(output, "closed", false) &&
                  offset + bytes.size == (uint64_t)fields_integer(output, "next_offset", 0);
    if (!is_all)
        buffer_truncate(&bytes, bytes.size - utf8_unfinished_tail(bytes.data, bytes.size));
    watch->ends[channel] = offset + bytes.size;
    uint64_t skipped = offset - number_min(offset, watch->starts[channel]);
    if (skipped)
        buffer_consume(&bytes, utf8_orphaned_head(bytes.data, bytes.size));
    (void)json_object_set_new(fields_get(use->kept, "skipped"), channels[channel],
                              json_integer((json_int_t)skipped));
    (void)json_object_set_new(use->kept, channels[channel],
                              text_encode(bytes.data, bytes.size, TEXT_UTF8));
    read_channel(use);
}

/* A cursor pages forward. Without one, or with a text to wait for, it is the end that matters. */
static void read_channel(struct tool_use *use)
{
    const struct watch *watch = use->state;
    if (watch->channel == CHANNELS) {
        on_looked(use);
        return;
    }
    uint64_t total = total_bytes(fields_get(use->kept, "record"), watch->channel);
    uint64_t offset = number_min(watch->starts[watch->channel], total);
    if (awaited(use) || !*fields_string(use->arguments, "cursor", ""))
        offset = number_max(offset, total - number_min(total, SHOWN_BYTES));
    tool_step_ask_process(use, process_output, watch->id,
                          json_pack("{ss sI ss}", "channel", channels[watch->channel], "offset",
                                    (json_int_t)offset, "encoding", "base64"),
                          on_channel);
}

static void look(struct tool_use *use, const json_t *record)
{
    struct watch *watch = use->state;
    watch->channel = 0;
    if (fields_get(record, "terminal"))
        tool_step_ask_process(use, process_screen, watch->id, NULL, on_screen);
    else
        read_channel(use);
}

static void on_record(struct tool_use *use, json_t *record)
{
    struct watch *watch = use->state;
    int64_t bytes = (int64_t)((total_bytes(record, 0) + total_bytes(record, 1)) & INT64_MAX);
    bool has_changed = bytes != watch->seen_bytes;
    watch->seen_bytes = bytes;
    watch->is_last_look = !is_running(record) || now_ms() >= watch->deadline_ms ||
                          (watch->settles && bytes && !has_changed);
    (void)json_object_set(use->kept, "record", record);
    if (watch->is_last_look || (has_changed && awaited(use)))
        look(use, record);
    else
        poll_record(use);
}

static void poll_record(struct tool_use *use)
{
    const struct watch *watch = use->state;
    uint64_t wait_ms = watch->deadline_ms - number_min(watch->deadline_ms, now_ms());
    if (watch->settles || awaited(use))
        wait_ms = number_min(wait_ms, POLL_MS);
    tool_step_ask_process(use, process_get, watch->id,
                          json_pack("{sI}", "wait_ms", (json_int_t)wait_ms), on_record);
}

void tool_watch(struct tool_use *use, const char *id, bool settles)
{
    struct watch *watch = use->state = memory_alloc(sizeof(*watch));
    double wait_s = fields_number(use->arguments, "wait_s", -1);
    (void)snprintf(watch->id, sizeof(watch->id), "%s", id);
    watch->settles = settles && wait_s < 0 && !awaited(use);
    watch->deadline_ms = now_ms() + (wait_s >= 0    ? (uint64_t)(wait_s * 1000)
                                     : awaited(use) ? WAIT_FOR_MS
                                     : settles      ? SETTLE_MS
                                                    : 0);
    watch->seen_bytes = -1;
    (void)parse_cursor(fields_string(use->arguments, "cursor", ""), watch->starts);
    (void)json_object_set_new(use->kept, "skipped", json_object());
    poll_record(use);
}

static void on_undone(void *context, json_t *reply, const struct error *err)
{
    (void)err;
    json_decref(reply);
    tool_use_end(context);
}

/* Nobody will learn its id. That is not worth undoing a pause or a stop. */
static void undo_start(struct tool_use *use)
{
    const struct watch *watch = use->state;
    if (session_is_awake(use->session))
        (void)process_delete(use->session, watch->id, NULL, (struct json_callback){on_undone, use});
    else
        tool_use_end(use);
}

static void on_started(struct tool_use *use, json_t *record)
{
    use->undo = undo_start;
    tool_watch(use, fields_string(record, "id", ""), true);
}

void tool_watch_start(struct tool_use *use, json_t *fields)
{
    tool_step_start_process(use, fields, on_started);
}
