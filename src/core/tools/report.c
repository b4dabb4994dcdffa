#include "report.h"

#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"
#include "values.h"

#include <string.h>

enum { MAX_TEXT_BYTES = 4096 };

static void mark(json_t *report, const char *check, const char *verdict)
{
    (void)json_object_set_new(fields_get(report, "checks"), check, json_string(verdict));
}

static bool is_marked(const json_t *report, enum check check, const char *verdict)
{
    return strcmp(fields_string(fields_get(report, "checks"), answer_check_names[check], ""),
                  verdict) == 0;
}

json_t *report_new(void)
{
    json_t *report = json_pack("{ss s{} s[] s[]}", "summary", "", "checks", "errors", "warnings");
    for (enum check check = 0; check < CHECK_COUNT; check++)
        mark(report, answer_check_names[check], "skipped");
    return report;
}

bool report_has_failed(const json_t *report, enum check check)
{
    return is_marked(report, check, "failed");
}

bool report_has_errors(const json_t *report)
{
    return json_array_size(fields_get(report, "errors"));
}

void report_pass(json_t *report, enum check check)
{
    if (!report_has_failed(report, check))
        mark(report, answer_check_names[check], "passed");
}

/* A traceback has its point at the start or at the end, depending on the language. */
static json_t *shorten(const json_t *text)
{
    const char *head = json_string_value(text);
    const char *tail = head + json_string_length(text) - MAX_TEXT_BYTES / 2;
    size_t skipped = utf8_orphaned_head(tail, MAX_TEXT_BYTES / 2);
    auto_buffer struct buffer kept = {0};
    buffer_append(&kept, head, MAX_TEXT_BYTES / 2 - utf8_unfinished_tail(head, MAX_TEXT_BYTES / 2));
    buffer_append_text(&kept, "\n[...]\n");
    buffer_append(&kept, tail + skipped, MAX_TEXT_BYTES / 2 - skipped);
    return text_encode(kept.data, kept.size, TEXT_UTF8);
}

/* Takes the finding, and leaves out what is null or empty in it. */
static void add(json_t *report, const char *list, json_t *finding)
{
    const char *name = NULL;
    const json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (finding, next, name, value)
        if (json_is_null(value) ||
            (json_is_string(value) && !json_string_length(value) && strcmp(name, "message") != 0))
            (void)json_object_del(finding, name);
        else if (json_string_length(value) > MAX_TEXT_BYTES)
            (void)json_object_set_new(finding, name, shorten(value));
    if (strcmp(list, "errors") == 0)
        mark(report, fields_string(finding, "check", ""), "failed");
    (void)json_array_append_new(fields_get(report, list), finding);
}

void report_add_findings(json_t *report, const json_t *findings)
{
    static const char *const lists[] = {"errors", "warnings"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *list = fields_get(findings, lists[i]);
        for (size_t at = 0; at < json_array_size(list); at++)
            add(report, lists[i], json_copy(json_array_get(list, at)));
    }
}

void report_warn(json_t *report, enum check check, const char *message)
{
    add(report, "warnings",
        json_pack("{ss ss}", "check", answer_check_names[check], "message", message));
}

void report_add_step(json_t *report, enum check check, const json_t *result)
{
    report_pass(report, check);
    report_add_findings(report, fields_get(result, "answer"));
    if (fields_get(result, "no_answer"))
        add(report, "errors",
            json_pack("{ss so sO}", "check", answer_check_names[check], "message",
                      json_sprintf("the check could not be run in a session of the template: %s",
                                   fields_string(result, "no_answer", "")),
                      "stderr", fields_get(result, "stderr")));
}

/* What is wrong with a run, or NULL. */
static json_t *judge(const json_t *test, const json_t *result)
{
    const json_t *answer = fields_get(result, "answer");
    const json_t *exception = fields_get(answer, "exception");
    const char *wanted = fields_string(test, "error", NULL);
    if (!answer)
        return json_incref(fields_get(result, "no_answer"));
    if (exception) {
        auto_free char *text = memory_format("%s: %s", fields_string(exception, "name", ""),
                                             fields_string(exception, "message", ""));
        if (!wanted)
            return text_string(text);
        return strstr(text, wanted)
                   ? NULL
                   : json_sprintf("the error should hold \"%s\", but is %s", wanted, text);
    }
    if (wanted)
        return json_sprintf("run() should fail with \"%s\", but it returned", wanted);
    if (!fields_boolean(result, "ok", false))
        return json_string("the interpreter failed after run() had returned");
    json_t *output = fields_get(answer, "output");
    return definition_expected(test)
               ? values_compare(definition_expected(test), output ? output : json_null())
               : NULL;
}

/* The harness prints the traceback last, and once is enough. */
static json_t *own_stderr(const json_t *result, const json_t *exception)
{
    const json_t *text = fields_get(result, "stderr");
    const char *traceback = fields_string(exception, "traceback", "");
    const char *data = json_string_value(text);
    const char *at =
        *traceback ? memmem(data, json_string_length(text), traceback, strlen(traceback)) : NULL;
    return text_encode(data, at ? (size_t)(at - data) : json_string_length(text), TEXT_UTF8);
}

void report_add_run(json_t *report, const json_t *test, size_t number, const json_t *result)
{
    enum check check = test ? CHECK_TESTS : CHECK_LOAD;
    const json_t *exception = fields_get(fields_get(result, "answer"), "exception");
    json_t *message = judge(test, result);
    report_pass(report, check);
    if (!message)
        return;
    add(report, "errors",
        json_pack("{ss so* sO* sO* so sO* sO so}", "check", answer_check_names[check], "test",
                  test ? json_integer((json_int_t)number) : NULL, "name", fields_get(test, "name"),
                  "line", fields_get(exception, "line"), "message", message, "traceback",
                  fields_get(exception, "traceback"), "stdout", fields_get(result, "stdout"),
                  "stderr", own_stderr(result, exception)));
}

static void list_checks(const json_t *report, const char *verdict, const char *lead,
                        struct buffer *text)
{
    size_t size = text->size;
    for (enum check check = 0; check < CHECK_COUNT; check++)
        if (is_marked(report, check, verdict))
            buffer_printf(text, "%s%s", text->size > size ? ", " : lead, answer_check_names[check]);
    buffer_append_text(text, text->size > size ? "." : "");
}

void report_close(json_t *report)
{
    auto_buffer struct buffer text = {0};
    size_t warnings = json_array_size(fields_get(report, "warnings"));
    if (report_has_errors(report)) {
        list_checks(report, "failed", "Failed: ", &text);
        list_checks(report, "skipped", " Not run: ", &text);
        buffer_append_text(&text, " Mend the errors and publish again.");
    } else {
        buffer_append_text(&text, "All checks passed.");
    }
    if (warnings)
        buffer_printf(&text, " %zu warning%s for the approver.", warnings, warnings > 1 ? "s" : "");
    (void)json_object_set_new(report, "summary", json_string(text.data));
}
