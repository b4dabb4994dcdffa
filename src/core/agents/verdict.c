#include "verdict.h"

#include "hutch/base/memory.h"
#include "hutch/core/agent.h"

#include <inttypes.h>
#include <string.h>

/* How init begins to say why it could not start a program. */
#define INIT_PREFIX "hutch: "

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static bool is(const char *status, const char *name)
{
    return strcmp(status, name) == 0;
}

static int check_taken_up(const struct transcript *transcript, const json_t *ending,
                          struct error *err)
{
    const char *cli = fields_string(transcript->request, "cli", "");
    if (transcript->halt == HALT_OTHER_CONVERSATION)
        return error_hint(
            err,
            error_refuse(err, ERROR_NOT_FOUND,
                         "%s has no conversation \"%s\", and was ended as it began a new one", cli,
                         fields_string(transcript->request, "conversation_id", "")),
            "Give the conversation_id of an earlier result, with the same cli and user.");
    int64_t code = fields_integer(ending, "exit_code", 0);
    if (transcript->read_bytes || (code != EXIT_NOT_FOUND && code != EXIT_CANNOT_RUN))
        return 0;
    const char *said = fields_string(ending, "stderr", "");
    if (strncmp(said, INIT_PREFIX, strlen(INIT_PREFIX)) == 0)
        said += strlen(INIT_PREFIX);
    int rc = error_refuse(err, ERROR_UNSUPPORTED, "%s %s: %.*s", cli,
                          code == EXIT_NOT_FOUND ? "is not installed in this session"
                                                 : "cannot be run in this session",
                          (int)strcspn(said, "\n"), said);
    const char *install = fields_string(transcript->adapter, "install", NULL);
    return install ? error_hint(err, rc, "Use an image that has it, or run `%s`.", install)
                   : error_hint(err, rc, "Use an image that has it on PATH.");
}

static const char *status_of(const struct transcript *transcript, const json_t *ending)
{
    const char *status = fields_string(ending, "status", "");
    if (transcript->out_of_turns)
        return "max_turns";
    if (!is(status, "exited") && !is(status, "signaled"))
        return status;
    return fields_boolean(ending, "ok", false) && transcript->text && !transcript->failure &&
                   !transcript->may_lack_answer
               ? "completed"
               : "failed";
}

static json_t *failure_of(const struct transcript *transcript, const json_t *ending)
{
    if (transcript->failure)
        return json_incref(transcript->failure);
    if (fields_get(ending, "signal"))
        return json_sprintf("it was killed by %s", fields_string(ending, "signal", ""));
    if (!fields_boolean(ending, "ok", false))
        return json_sprintf("it exited with %" PRId64, fields_integer(ending, "exit_code", 0));
    if (transcript->text)
        return json_string("a line after its last message was too large or not valid JSON");
    return json_string("it printed no answer that its adapter can read");
}

/* The command's own hint goes by phrases in the output, which here may be those of a tool's. */
static json_t *hint_of(const struct transcript *transcript, const json_t *ending,
                       const char *status)
{
    const char *next = transcript->conversation_id && fields_get(transcript->adapter, "resume")
                           ? ", or go on with its conversation_id"
                           : "";
    if (is(status, "max_turns"))
        return json_sprintf("It used all its turns, so raise max_turns%s.", next);
    if (is(status, "timeout"))
        return json_sprintf(
            "It was killed at its timeout of %" PRId64 " ms, so raise timeout_ms%s.",
            fields_integer(transcript->request, "timeout_ms", AGENT_DEFAULT_TIMEOUT_MS), next);
    return is(status, "completed") || transcript->failure ? NULL
                                                          : json_incref(fields_get(ending, "hint"));
}

int verdict_make(const struct transcript *transcript, const json_t *ending, json_t **result,
                 struct error *err)
{
    static const char *const copied[] = {"exit_code", "stderr", "duration_ms", "changes",
                                         "changes_error"};
    int rc = check_taken_up(transcript, ending, err);
    if (rc < 0)
        return rc;
    const char *status = status_of(transcript, ending);
    /* A CLI that cannot reach its model may say so, and try again until the timeout. */
    json_t *failure = is(status, "failed")    ? failure_of(transcript, ending)
                      : is(status, "timeout") ? json_incref(transcript->last_notice)
                                              : NULL;
    *result = json_pack(
        "{sb ss so sI sO? so so? sI so?}", "ok", is(status, "completed"), "status", status, "text",
        transcript->text ? json_incref(transcript->text) : json_string(""), "text_dropped_bytes",
        (json_int_t)transcript->text_dropped_bytes, "conversation_id", transcript->conversation_id,
        "usage", transcript_usage(transcript), "failure", failure, "skipped_lines",
        (json_int_t)transcript->skipped_lines, "hint", hint_of(transcript, ending, status));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        (void)json_object_set(*result, copied[i], json_object_get(ending, copied[i]));
    return 0;
}
