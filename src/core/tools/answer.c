#include "answer.h"

#include "hutch/core/core.h"
#include "hutch/data/text.h"
#include "hutch/wire/worker.h"

#include <string.h>

/* The harnesses count characters, each of which may take four bytes. */
enum { MAX_FINDING_BYTES = 4 * 4096, MAX_EXCEPTION_BYTES = 4 * 8192 };

/* The harness's own part of an answer that has an output. */
enum { WRAPPING_BYTES = sizeof("{\"output\":}") - 1 };

static const struct field finding_fields[] = {
    {"check", FIELD_CHOICE, .required = true, .choices = answer_check_names},
    {"message", FIELD_BYTES, .required = true, .max = MAX_FINDING_BYTES},
    {"line", FIELD_INTEGER, .min = 1},
    {"test", FIELD_INTEGER, .min = 1},
    {"traceback", FIELD_BYTES, .max = MAX_FINDING_BYTES},
    {"stderr", FIELD_BYTES, .max = MAX_FINDING_BYTES},
    {0},
};

static const struct field finding = {NULL, FIELD_OBJECT, .members = finding_fields};

static const struct field findings_fields[] = {
    {"errors", FIELD_ARRAY, .required = true, .max = WORKER_MAX_FINDINGS, .item = &finding},
    {"warnings", FIELD_ARRAY, .required = true, .max = WORKER_MAX_FINDINGS, .item = &finding},
    {0},
};

static const struct field exception_fields[] = {
    {"name", FIELD_BYTES, .required = true, .max = MAX_EXCEPTION_BYTES},
    {"message", FIELD_BYTES, .required = true, .max = MAX_EXCEPTION_BYTES},
    {"traceback", FIELD_BYTES, .required = true, .max = MAX_EXCEPTION_BYTES},
    {"line", FIELD_INTEGER, .min = 1},
    {0},
};

static const struct field outcome_fields[] = {
    {"output", FIELD_ANY},
    {"exception", FIELD_OBJECT, .members = exception_fields},
    {0},
};

const char *const answer_check_names[] = {"secrets", "schema", "syntax", "risks", "requirements",
                                          "imports", "load",   "tests",  NULL};

int answer_refuse_size(struct error *err)
{
    return error_refuse(err, ERROR_TOO_LARGE,
                        "what run() returns is at most %d bytes and %d values, as JSON",
                        TOOL_MAX_OUTPUT_BYTES, JSON_BODY_MAX_VALUES);
}

int answer_parse(enum harness harness, const char *text, size_t size, json_t **answer,
                 struct error *err)
{
    if (size > TOOL_MAX_OUTPUT_BYTES + WRAPPING_BYTES ||
        text_count_values(text, size) - 1 > JSON_BODY_MAX_VALUES)
        return answer_refuse_size(err);
    json_error_t syntax;
    json_auto_t *parsed = json_loadb(text, size, JSON_ALLOW_NUL, &syntax);
    if (!json_is_object(parsed))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the output cannot be read as JSON: %s",
                            parsed ? "the harness did not write it" : syntax.text);
    int rc = fields_check(harness == HARNESS_CALL ? outcome_fields : findings_fields, parsed, err);
    if (rc < 0)
        return error_wrap(err, rc, "the harness's answer is malformed");
    *answer = json_incref(parsed);
    return 0;
}

void answer_explain_absence(const json_t *result, struct error *err)
{
    const char *status = fields_string(result, "status", "");
    const char *hint = fields_string(result, "hint", NULL);
    if (strcmp(status, "timeout") == 0)
        (void)error_refuse(err, ERROR_UNAVAILABLE, "it was killed at its timeout");
    else
        (void)error_refuse(err, ERROR_UNAVAILABLE,
                           "the interpreter ended with no output (%s, exit code %d)%s%s", status,
                           (int)fields_integer(result, "exit_code", 0), hint ? ". " : "",
                           hint ? hint : "");
}
