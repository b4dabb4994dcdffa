#include "code_lines.h"

#include "hutch/api/stream.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/data/text.h"
#include "replies.h"

#include <string.h>

static const char *const formats[][2] = {
    {"text/plain", "text"},
    {"text/html", "html"},
    {"text/markdown", "markdown"},
    {"image/svg+xml", "svg"},
    {"image/png", "png"},
    {"image/jpeg", "jpeg"},
    {"application/pdf", "pdf"},
    {"text/latex", "latex"},
    {"application/json", "json"},
    {"application/javascript", "javascript"},
    {"e2b/data", "data"},
    {"e2b/chart", "chart"},
    {"application/vnd.hutch.table+json", "data"},
    {"application/vnd.hutch.chart+json", "chart"},
};

void code_lines_text(struct buffer *lines, const char *channel, const char *text, size_t size)
{
    stream_format(lines, channel,
                  json_pack("{so sI}", "text", text_encode(text, size, TEXT_UTF8), "timestamp",
                            (json_int_t)clock_wall_ms() * 1000000));
}

/* E2B shows a string without the quotes of its repr(). */
static void unquote(json_t *result)
{
    const char *text = fields_string(result, "text", NULL);
    size_t size = json_string_length(json_object_get(result, "text"));
    if (size >= 2 && (text[0] == '\'' || text[0] == '"') && text[size - 1] == text[0])
        (void)json_object_set_new(result, "text", json_stringn(text + 1, size - 2));
}

static void format_result(struct buffer *lines, json_t *bundle, bool is_main)
{
    json_auto_t *extra = json_copy(bundle);
    json_t *result = json_pack("{sb}", "is_main_result", is_main);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        (void)json_object_set(result, formats[i][1], fields_get(bundle, formats[i][0]));
        (void)json_object_del(extra, formats[i][0]);
    }
    unquote(result);
    (void)json_object_set(result, "extra", extra);
    stream_format(lines, "result", result);
}

void code_lines_displays(struct buffer *lines, const struct buffer *bundles)
{
    for (size_t at = 0, size; at < bundles->size; at += size + 1) {
        size = strcspn(bundles->data + at, "\n");
        json_auto_t *bundle = json_loadb(bundles->data + at, size, JSON_ALLOW_NUL, NULL);
        format_result(lines, bundle, false);
    }
}

/* Takes the value. */
static json_t *make_error(const char *name, json_t *value)
{
    return json_pack("{ss so ss}", "name", name, "value", value, "traceback", "");
}

/* NULL if the cell succeeded. The names are those that E2B's server and kernels give. */
static json_t *describe_failure(const json_t *result)
{
    const json_t *exception = fields_get(result, "exception");
    const char *status = fields_string(result, "status", "");
    const char *hint = fields_string(result, "hint", status);
    if (fields_boolean(result, "ok", false))
        return NULL;
    if (exception)
        return json_pack("{sO sO sO}", "name", fields_get(exception, "name"), "value",
                         fields_get(exception, "message"), "traceback",
                         fields_get(exception, "traceback"));
    if (strcmp(status, "error") == 0)
        return make_error("", json_sprintf("%d", (int)fields_integer(result, "exit_code", 1)));
    if (strcmp(status, "cancelled") == 0)
        return make_error("ExecutionAborted", json_string("Execution was aborted"));
    return make_error(fields_boolean(result, "state_lost", false) ? "ContextRestarting"
                                                                  : "UnexpectedEndOfExecution",
                      json_string(hint));
}

static void warn(struct buffer *lines, const char *words)
{
    auto_free char *text = memory_format("hutch: %s\n", words);
    code_lines_text(lines, "stderr", text, strlen(text));
}

static void format_outcome(struct buffer *lines, const json_t *result)
{
    const char *status = fields_string(result, "status", "");
    json_t *failure = describe_failure(result);
    /* The protocol has no field for either. */
    if (fields_boolean(result, "results_truncated", false))
        warn(lines, "part of this cell's results was too large, and is left out");
    if (fields_boolean(result, "state_lost", false) &&
        (strcmp(status, "ok") == 0 || strcmp(status, "error") == 0))
        warn(lines, "the context has lost the state of its earlier cells");
    if (fields_integer(result, "execution_count", 0))
        stream_format(lines, "number_of_executions",
                      json_pack("{sO}", "execution_count", fields_get(result, "execution_count")));
    if (fields_get(result, "value"))
        format_result(lines, fields_get(result, "value"), true);
    if (failure)
        stream_format(lines, "error", failure);
}

void code_lines_ending(struct buffer *lines, const json_t *result, const struct error *err)
{
    if (result)
        format_outcome(lines, result);
    else
        stream_format(lines, "error",
                      make_error("UnexpectedEndOfExecution", e2b_error_message(err)));
    stream_format(lines, "end_of_execution", json_object());
}
