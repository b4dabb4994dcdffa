/* bash_tool and execute_code. Both are cells, and bash_tool's shell is the context "bash". */
#include "tool_run.h"
#include "tool_watch.h"

#include "hutch/base/memory.h"

#include <string.h>

enum { MAX_TIMEOUT_S = 86400, MAX_SURROUNDINGS_BYTES = 256 * 1024 };

/* The shell's directory and exported variables. Its background jobs write to the same pipe, so each
 * item goes in pieces that bash sends in one write: short, of whole characters, and with newlines
 * escaped. A piece lies between NULs and starts with a mark. */
enum { FIRST_MARK = 1, MORE_MARK = 2, ESCAPE = 3 };
static const char print_surroundings[] =
    "( \\builtin set +eu; \\builtin compgen -e | { __hutch_items=(\"=$PWD\"); "
    "while IFS= \\builtin read -r __hutch_name; do "
    "__hutch_items+=(\"$__hutch_name=${!__hutch_name}\"); done; "
    "\\builtin declare LC_ALL=C.UTF-8; for __hutch_item in \"${__hutch_items[@]}\"; do "
    "for ((__hutch_at = 0, __hutch_end = ${#__hutch_item}; __hutch_at < __hutch_end; "
    "__hutch_at += 250)); do __hutch_piece=${__hutch_item:__hutch_at:250}; "
    "__hutch_piece=${__hutch_piece//$'\\3'/$'\\3'e}; "
    "__hutch_piece=${__hutch_piece//$'\\n'/$'\\3'n}; "
    "\\builtin printf \"\\\\0\\\\$((__hutch_at ? 2 : 1))%s\\\\0\" \"$__hutch_piece\"; "
    "done; done; } ) 2>/dev/null";

static const char *user_rule(const char *text)
{
    return text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")]
               ? "must be a user's name, like \"root\""
               : NULL;
}

/* In whole milliseconds, and never the 0 that stands for none. NULL if it is not given. */
static json_t *timeout_ms(const struct tool_use *use)
{
    double seconds = fields_number(use->arguments, "timeout_s", 0);
    return seconds > 0 ? json_integer((json_int_t)(seconds * 1000)) : NULL;
}

/* A context has one user, so each other user gets a shell of its own. */
static json_t *shell_cell(const struct tool_use *use, json_t *code)
{
    const char *user = fields_string(use->arguments, "user", session_user(use->session));
    bool is_own = strcmp(user, session_user(use->session)) == 0;
    return json_pack("{so ss so ss}", "code", code, "language", "bash", "context",
                     is_own ? json_string("bash") : json_sprintf("bash:%s", user), "user", user);
}

static void on_run(struct tool_use *use, json_t *run)
{
    tool_run_show(&use->result, run);
    tool_use_end(use);
}

static void run_cell(struct tool_use *use, json_t *cell)
{
    (void)json_object_update_new(cell, json_pack("{so* si}", "timeout_ms", timeout_ms(use),
                                                 "max_output_bytes", COMMAND_MAX_OUTPUT_BYTES));
    tool_step_command(use, cell, true, on_run);
}

static void add_item(json_t *fields, const char *escaped)
{
    auto_buffer struct buffer text = {0};
    for (const char *at = escaped; *at; at++) {
        char byte = *at;
        if (byte == ESCAPE && at[1])
            byte = *++at == 'n' ? '\n' : ESCAPE;
        buffer_append(&text, &byte, 1);
    }
    const char *item = buffer_text(&text);
    const char *value = strchr(item, '=');
    if (value == item)
        (void)json_object_set_new(fields, "cwd", json_string(value + 1));
    else if (value)
        (void)json_object_setn_new(json_object_get(fields, "env"), item, (size_t)(value - item),
                                   json_string(value + 1));
}

static void add_surroundings(json_t *fields, const json_t *printed)
{
    (void)json_object_set_new(fields, "env", json_object());
    auto_buffer struct buffer item = {0};
    const char *piece = json_string_value(printed);
    for (const char *end = piece + json_string_length(printed); piece < end;
         piece += strlen(piece) + 1) {
        if (*piece == FIRST_MARK) {
            add_item(fields, buffer_text(&item));
            buffer_truncate(&item, 0);
        }
        if (*piece == FIRST_MARK || *piece == MORE_MARK)
            buffer_append_text(&item, piece + 1);
    }
    add_item(fields, buffer_text(&item));
}

static void on_surroundings(struct tool_use *use, json_t *run)
{
    if (fields_integer(run, "stdout_dropped_bytes", 0)) {
        tool_use_refuse(use,
                        "the shell's exported variables are past the %d KiB that a "
                        "background command can have",
                        MAX_SURROUNDINGS_BYTES / 1024);
        return;
    }
    json_auto_t *fields = json_pack(
        "{sO sO* so* sb}", "command", fields_get(use->arguments, "command"), "user",
        fields_get(use->arguments, "user"), "timeout_ms", timeout_ms(use), "open_stdin", true);
    add_surroundings(fields, fields_get(run, "stdout"));
    if (fields_boolean(run, "state_lost", false))
        tool_result_note(&use->result, "the shell had lost its directory and variables");
    struct error err;
    if (fields_check(process_start_fields, fields, &err) < 0)
        tool_use_refuse(use, "the shell's variables cannot be passed on: %s", err.message);
    else
        tool_watch_start(use, take_ptr(&fields));
}

static void start_bash(struct tool_use *use)
{
    if (!fields_boolean(use->arguments, "background", false)) {
        run_cell(use, shell_cell(use, json_incref(fields_get(use->arguments, "command"))));
        return;
    }
    json_t *cell = shell_cell(use, json_string(print_surroundings));
    (void)json_object_set_new(cell, "max_output_bytes", json_integer(MAX_SURROUNDINGS_BYTES));
    tool_step_command(use, cell, false, on_surroundings);
}

static const struct tool_argument bash_arguments[] = {
    {{"command", FIELD_STRING, .required = true}, "A bash script of one or more lines."},
    {{"timeout_s", FIELD_NUMBER, .min = 1, .max = MAX_TIMEOUT_S},
     "Seconds until it is interrupted. Default 120, or no limit in the background."},
    {{"background", FIELD_BOOLEAN},
     "For a server or a long job: start it in the shell's directory with its exported variables, "
     "and return an id for the terminal tool."},
    {{"user", FIELD_STRING, .min = 1, .max = 32, .rule = user_rule},
     "Give \"root\" instead of using sudo. Each user has a separate shell."},
    {{0}},
};

const struct builtin_tool tool_bash = {
    "bash_tool",
    "Run a command",
    "Run a bash command in your Linux sandbox. The directory, variables and functions stay from "
    "one call to the next; `exit` resets them. There is no input or terminal, so use the terminal "
    "tool for interactive programs. Long output is cut in the middle and saved to a file.",
    bash_arguments,
    ACCESS_WORK,
    TOOL_REACHES_OUT,
    start_bash,
};

static void start_code(struct tool_use *use)
{
    run_cell(use, json_pack("{sO sO*}", "code", fields_get(use->arguments, "code"), "language",
                            fields_get(use->arguments, "language")));
}

static const struct tool_argument code_arguments[] = {
    {{"code", .required = true}, "The code of one cell.", code_fields},
    {{"language"},
     "\"python\" (the default), \"javascript\", \"bash\", or \"jupyter:\" and a kernel's name.",
     code_fields},
    {{"timeout_s", FIELD_NUMBER, .min = 1, .max = MAX_TIMEOUT_S},
     "Seconds until it is interrupted. Default 120."},
    {{0}},
};

const struct builtin_tool tool_execute_code = {
    "execute_code",
    "Run code",
    "Run Python or JavaScript in your sandbox, as a notebook cell. Variables and imports stay from "
    "one call to the next. Returns what it prints, the value of its last expression, and "
    "matplotlib figures and displayed images as pictures.",
    code_arguments,
    ACCESS_WORK,
    TOOL_REACHES_OUT,
    start_code,
};
