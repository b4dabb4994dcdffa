#include "tool_run.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/work.h"
#include "hutch/data/fields.h"

#include <string.h>

enum { MAX_DISPLAYS = 1000 };

static void add_bundle(struct tool_result *result, const json_t *bundle)
{
    static const char *const image_types[] = {"image/png", "image/jpeg", "image/gif", "image/webp"};
    static const char *const text_types[] = {"text/markdown", "text/plain", "text/html",
                                             "text/latex"};
    for (size_t i = 0; i < COUNT_OF(image_types); i++)
        if (json_is_string(json_object_get(bundle, image_types[i]))) {
            tool_result_add_picture(result, json_object_get(bundle, image_types[i]));
            break;
        }
    for (size_t i = 0; i < COUNT_OF(text_types); i++)
        if (json_is_string(json_object_get(bundle, text_types[i]))) {
            tool_result_add(result, json_object_get(bundle, text_types[i]));
            break;
        }
}

static void add_channel(struct tool_result *result, const json_t *run, const char *channel)
{
    auto_free char *name = memory_format("%s_dropped_bytes", channel);
    json_int_t dropped = fields_integer(run, name, 0);
    tool_result_add(result, fields_get(run, channel));
    if (!dropped)
        return;
    tool_result_note(result, "%lld bytes from the middle of %s were not kept, not even in the file",
                     dropped, channel);
    tool_result_add_facts(result, json_pack("{sI}", name, dropped));
}

/* A registry tool's harness has printed the traceback already. */
static void add_exception(struct tool_result *result, const json_t *run)
{
    const json_t *exception = fields_get(run, "exception");
    const json_t *traceback = fields_get(exception, "traceback");
    const json_t *errors = fields_get(run, "stderr");
    size_t size = json_string_length(traceback);
    if (exception && !size)
        tool_result_say(result, "%s: %s", fields_string(exception, "name", ""),
                        fields_string(exception, "message", ""));
    size_t searched = number_min(json_string_length(errors), WORK_INLINE_BYTES);
    if (size && (searched < size ||
                 !memmem(json_string_value(errors) + json_string_length(errors) - searched,
                         searched, json_string_value(traceback), size)))
        tool_result_add(result, traceback);
}

void tool_run_show_ending(struct tool_result *result, const json_t *run)
{
    static const char *const names[] = {"status", "exit_code", "duration_ms", "state_lost", NULL};
    const char *status = fields_string(run, "status", "");
    const char *signal = fields_string(run, "signal", NULL);
    bool is_plain = strcmp(status, "exited") == 0 || strcmp(status, "error") == 0;
    tool_result_copy_facts(result, run, names);
    if (!fields_boolean(run, "ok", false)) {
        result->failed = true;
        tool_result_note(result, "exit code %d%s%s", (int)fields_integer(run, "exit_code", 0),
                         is_plain ? "" : ": ",
                         is_plain                                    ? ""
                         : signal && strcmp(status, "signaled") == 0 ? signal
                                                                     : status);
    }
    tool_result_hint(result, fields_string(run, "hint", NULL));
}

void tool_run_show(struct tool_result *result, const json_t *run)
{
    add_channel(result, run, "stdout");
    const json_t *displays = fields_get(run, "displays");
    size_t shown = number_min(json_array_size(displays), MAX_DISPLAYS);
    for (size_t i = 0; i < shown; i++)
        add_bundle(result, json_array_get(displays, i));
    if (shown < json_array_size(displays))
        tool_result_note(result, "only the first %zu of %zu displays are shown", shown,
                         json_array_size(displays));
    add_bundle(result, fields_get(run, "value"));
    if (json_string_length(fields_get(run, "stderr")))
        tool_result_say(result, "[stderr]");
    add_channel(result, run, "stderr");
    add_exception(result, run);
    tool_run_show_ending(result, run);
}
