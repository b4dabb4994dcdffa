/* `hutch agent`. It handles no signal: when we die the connection closes, and the daemon ends the
 * work. */
#include "output.h"
#include "stream.h"
#include "verbs.h"

#include "hutch/base/fd.h"

#include <string.h>
#include <unistd.h>

/* No message that the daemon can read is longer, so the answer comes whole. */
enum { MAX_ANSWER_BYTES = 8 * 1024 * 1024 };

static const struct option_group agent_options = {
    "Task options",
    (const struct option_row[]){
        {"model", 'm', OPTION_TEXT, "request.model", "NAME", "Use this model"},
        {"max-turns", 0, OPTION_INTEGER, "request.max_turns", "COUNT",
         "Stop after this many replies of the model"},
        {"resume", 'r', OPTION_TEXT, "request.conversation_id", "ID",
         "Go on with this conversation"},
        {"env", 'e', OPTION_VARIABLE, "request.env", "NAME[=VALUE]",
         "Set a variable, or pass one of yours on"},
        {"cwd", 'w', OPTION_TEXT, "request.cwd", "DIR", "Start in this directory"},
        {"user", 'u', OPTION_TEXT, "request.user", "USER", "Run as this user, such as root"},
        {"timeout", 0, OPTION_DURATION_MS, "request.timeout_ms", "DURATION",
         "End it after this long (default: 30m)"},
        {0},
    },
};

static int read_task(const char *word, json_t **task, struct error *err)
{
    auto_buffer struct buffer input = {0};
    bool reads = strcmp(word, "-") == 0;
    int rc = reads ? fd_read_all(STDIN_FILENO, &input, MAX_BODY_BYTES) : 0;
    if (rc < 0)
        return error_set(err, rc, "read the task from standard input");
    *task = reads ? json_stringn(buffer_text(&input), input.size) : json_string(word);
    return *task ? 0 : usage_refuse(err, "the task is not UTF-8");
}

/* A line at a time, so that all but the line ends is escaped. */
static int print_text(const char *text, struct error *err)
{
    int rc = 0;
    while (*text && rc >= 0) {
        size_t length = strcspn(text, "\n");
        auto_free char *line = memory_format("%.*s", (int)length, text);
        rc = output_line(line, err);
        text += length + (text[length] != '\0');
    }
    return rc;
}

static int show(const json_t *result, struct error *err)
{
    const json_t *text = json_object_get(result, "text");
    int rc = 0;
    if (isatty(STDOUT_FILENO))
        rc = print_text(client_text(result, "text"), err);
    else if (json_string_length(text) &&
             (rc = output_write(json_string_value(text), json_string_length(text), err)) >= 0)
        rc = output_write("\n", 1, err);
    if (json_is_true(json_object_get(result, "ok")))
        return rc;
    const char *failure = client_text(result, "failure");
    output_note("%s%s%s", client_text(result, "status"), *failure ? ": " : "", failure);
    output_note_lines("stderr", client_text(result, "stderr"));
    output_note_lines("hint", client_text(result, "hint"));
    return rc;
}

static int agent_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    json_t *body = options_object(arguments, "request");
    bool json = options_flag(arguments, "json");
    json_auto_t *task = NULL;
    json_auto_t *cli = options_string(arguments->operands[1], err);
    int rc = cli ? read_task(arguments->operands[2], &task, err) : USAGE_FAILURE;
    if (rc < 0)
        return rc;
    (void)json_object_update_new(body,
                                 json_pack("{sO sO sb si}", "cli", cli, "task", task, "stream",
                                           !json, "max_output_bytes", MAX_ANSWER_BYTES));
    struct request request = {"POST", arguments->operands[0], "/agents", .body = body};
    json_auto_t *result = NULL;
    rc = json ? client_call(client, &request, &result, err)
              : stream_relay(client, &request, &result, err);
    if (rc >= 0)
        rc = json ? output_json(result, err) : show(result, err);
    return rc < 0 ? rc : !json_is_true(json_object_get(result, "ok"));
}

const struct verb verb_agent = {
    .name = "agent",
    .synopsis = "SESSION [OPTIONS] CLI TASK",
    .summary = "Hand a task to a coding CLI in a session",
    .details = "CLI is claude, codex, opencode, or an adapter of the operator's. A TASK of - is\n"
               "read from standard input. Progress and the conversation's id go to standard\n"
               "error, and the answer to standard output. Ctrl-C ends the work. The exit code is\n"
               "0 if it was completed, and 1 if not.\n\n"
               "  hutch agent work codex 'Make the tests pass.'\n"
               "  hutch agent work --resume ID codex - < review.txt\n",
    .groups = (const struct option_group *const[]){&agent_options, NULL},
    .min_operands = 3,
    .max_operands = 3,
    .run = agent_main,
};
