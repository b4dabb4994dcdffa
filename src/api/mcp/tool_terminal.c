/* The terminal tool, over the processes of a session. */
#include "tool_watch.h"

#include "hutch/base/memory.h"

#include <string.h>

enum {
    MAX_KEYS = 100,
    MAX_INPUT_BYTES = PROCESS_INPUT_BYTES - 4096,
    MAX_WAIT_S = PROCESS_MAX_WAIT_MS / 1000,
    DEFAULT_ROWS = 40,
    DEFAULT_COLS = 120,
    CONTROL_MASK = 0x1f,
};

/* The arrows are in the form that terminfo gives for xterm, which curses insists on. Line editors
 * take either form. */
static const char *const named_keys[][2] = {
    {"Enter", "\r"},       {"Tab", "\t"},           {"Escape", "\033"}, {"Space", " "},
    {"Backspace", "\177"}, {"Delete", "\033[3~"},   {"Up", "\033OA"},   {"Down", "\033OB"},
    {"Right", "\033OC"},   {"Left", "\033OD"},      {"Home", "\033OH"}, {"End", "\033OF"},
    {"PageUp", "\033[5~"}, {"PageDown", "\033[6~"},
};

#define KEY_NAMES                                                                                  \
    "Enter, Tab, Escape, Space, Backspace, Delete, Up, Down, Left, Right, Home, End, PageUp, "     \
    "PageDown, or C-a to C-z for Ctrl"

/* Returns whether it is a key's name. */
static bool append_key(struct buffer *input, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(named_keys); i++)
        if (strcasecmp(name, named_keys[i][0]) == 0) {
            buffer_append_text(input, named_keys[i][1]);
            return true;
        }
    if (strlen(name) != 3 || strncasecmp(name, "C-", 2) != 0 || name[2] < 'A' || name[2] > 'z')
        return false;
    buffer_append(input, &(char){(char)(name[2] & CONTROL_MASK)}, 1);
    return true;
}

static const char *key_rule(const char *text)
{
    auto_buffer struct buffer ignored = {0};
    return append_key(&ignored, text) ? NULL : "must be one of " KEY_NAMES;
}

static const char *id_of(const struct tool_use *use)
{
    return fields_string(use->arguments, "id", "");
}

static void start(struct tool_use *use)
{
    const json_t *arguments = use->arguments;
    const char *command = fields_string(arguments, "command", "");
    tool_watch_start(
        use, json_pack("{ss* s{sI sI}}", "command", *command ? command : NULL, "terminal", "rows",
                       (json_int_t)fields_integer(arguments, "rows", DEFAULT_ROWS), "cols",
                       (json_int_t)fields_integer(arguments, "cols", DEFAULT_COLS)));
}

static void on_typed(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_watch(use, id_of(use), true);
}

/* A keyboard's Enter is CR, and programs that read keys one by one know no other. */
static void type_on_terminal(struct tool_use *use)
{
    const json_t *text = fields_get(use->arguments, "text");
    const json_t *keys = fields_get(use->arguments, "keys");
    const char *bytes = json_string_value(text);
    auto_buffer struct buffer input = {0};
    for (size_t i = 0; i < json_string_length(text); i++)
        if (bytes[i] != '\n' || !i || bytes[i - 1] != '\r')
            buffer_append(&input, bytes[i] == '\n' ? "\r" : &bytes[i], 1);
    for (size_t i = 0; i < json_array_size(keys); i++)
        (void)append_key(&input, json_string_value(json_array_get(keys, i)));
    tool_step_input(use, id_of(use), &input, false, on_typed);
}

static void interrupt(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_step_ask_process(use, process_signal, id_of(use), json_pack("{ss}", "signal", "SIGINT"),
                          on_typed);
}

/* With no terminal to do it, Ctrl-C and Ctrl-D are given their meanings here. */
static void type_into_pipe(struct tool_use *use)
{
    const json_t *text = fields_get(use->arguments, "text");
    const json_t *keys = fields_get(use->arguments, "keys");
    auto_buffer struct buffer input = {0};
    bool interrupts = false;
    bool closes = false;
    if (text)
        buffer_append(&input, json_string_value(text), json_string_length(text));
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (strcasecmp(key, "C-c") == 0)
            interrupts = true;
        else if (strcasecmp(key, "C-d") == 0)
            closes = true;
        else if (strcasecmp(key, "Enter") == 0)
            buffer_append_text(&input, "\n");
        else
            (void)append_key(&input, key);
    }
    if (input.size || closes)
        tool_step_input(use, id_of(use), &input, closes, interrupts ? interrupt : on_typed);
    else
        interrupt(use, NULL);
}

static void on_kind_known(struct tool_use *use, json_t *record)
{
    if (fields_get(record, "terminal"))
        type_on_terminal(use);
    else
        type_into_pipe(use);
}

static void type(struct tool_use *use)
{
    if (json_string_length(fields_get(use->arguments, "text")) ||
        json_array_size(fields_get(use->arguments, "keys")))
        tool_step_ask_process(use, process_get, id_of(use), NULL, on_kind_known);
    else
        tool_use_refuse(use, "the action \"type\" needs text or keys");
}

static void read_one(struct tool_use *use)
{
    tool_watch(use, id_of(use), false);
}

static void on_ended(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_result_say(&use->result, "Ended %s and all that it started.", id_of(use));
    tool_result_add_facts(&use->result, json_pack("{ss}", "id", id_of(use)));
    tool_use_end(use);
}

static void end(struct tool_use *use)
{
    tool_step_ask_process(use, process_delete, id_of(use), NULL, on_ended);
}

static void on_listed(struct tool_use *use, json_t *page)
{
    const json_t *records = fields_get(page, "processes");
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *command = fields_string(record, "command", "(a shell)");
        const json_t *code = fields_get(record, "exit_code");
        auto_free char *ending =
            code ? memory_format(", exit code %d", (int)json_integer_value(code)) : NULL;
        tool_result_say(&use->result, "%s (%s, %s%s): %.*s", fields_string(record, "id", ""),
                        fields_get(record, "terminal") ? "terminal" : "process",
                        fields_string(record, "status", ""), ending ? ending : "",
                        (int)strcspn(command, "\n"), command);
    }
    if (!json_array_size(records))
        tool_result_say(&use->result, "There are no terminals or background processes.");
    tool_use_end(use);
}

static void list(struct tool_use *use)
{
    tool_step_ask_process(use, process_list, NULL, NULL, on_listed);
}

static const char *const action_names[] = {"start", "type", "read", "end", "list", NULL};

/* In the order of their names. */
static const struct action {
    void (*run)(struct tool_use *use);
    enum access access;
    const char *takes; /* Of id, command, text and keys, each between spaces. */
} actions[] = {
    {start, ACCESS_WORK, " command "},  {type, ACCESS_WORK, " id text keys "},
    {read_one, ACCESS_INSPECT, " id "}, {end, ACCESS_WORK, " id "},
    {list, ACCESS_INSPECT, " "},
};

/* Some models fill in every argument, so only those whose loss would matter are refused. */
static const char *find_stray(const struct action *action, const json_t *arguments)
{
    static const char *const names[] = {"command", "text", "keys"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const json_t *value = fields_get(arguments, names[i]);
        if ((json_string_length(value) || json_array_size(value)) &&
            !strstr(action->takes, names[i]))
            return names[i];
    }
    return NULL;
}

static void on_found(struct tool_use *use, json_t *reply)
{
    (void)reply;
    actions[fields_choice(use->arguments, "action", action_names, 0)].run(use);
}

static void start_action(struct tool_use *use)
{
    int index = fields_choice(use->arguments, "action", action_names, 0);
    const struct action *action = &actions[index];
    const char *stray = find_stray(action, use->arguments);
    if (stray)
        tool_use_refuse(use, "the action \"%s\" takes no %s: that is for \"%s\"",
                        action_names[index], stray,
                        strcmp(stray, "command") == 0 ? "start" : "type");
    else if (strstr(action->takes, " id ") && !*id_of(use))
        tool_use_refuse(use, "the action \"%s\" needs an id, which \"start\" and \"list\" give",
                        action_names[index]);
    else
        tool_step_find_session(use, action->access, on_found);
}

static const struct field key_field = {NULL, FIELD_STRING, .rule = key_rule};

static const struct tool_argument arguments[] = {
    {{"action", FIELD_CHOICE, .required = true, .choices = action_names}, "What to do."},
    {{"id", FIELD_STRING, .max = ID_SIZE - 1}, "For type, read and end: which one."},
    {{"command", FIELD_STRING}, "For start: what to run, in the workdir. By default a shell."},
    {{"rows"}, "For start. Default 40.", process_resize_fields},
    {{"cols"}, "For start. Default 120.", process_resize_fields},
    {{"text", FIELD_BYTES, .max = MAX_INPUT_BYTES}, "For type. A newline presses Enter."},
    {{"keys", FIELD_ARRAY, .max = MAX_KEYS, .item = &key_field},
     "For type, pressed after the text: " KEY_NAMES "."},
    {{"wait_for", FIELD_STRING, .max = 1024},
     "Return as soon as this exact text shows, the echo of your typing included."},
    {{"wait_s", FIELD_NUMBER, .min = 0, .max = MAX_WAIT_S},
     "The most seconds to wait for wait_for (default 30), or else for the program to end."},
    {{"cursor", FIELD_STRING, .max = 48, .rule = tool_watch_cursor_rule},
     "For a background process: show the output after this cursor from an earlier result. "
     "\"0:0\" is the start. By default the last output is shown."},
    {{0}},
};

const struct builtin_tool tool_terminal = {
    "terminal",
    "Use a terminal",
    "Work with interactive programs, and with bash_tool's background processes. `start` opens a "
    "terminal and gives its id, `type` sends text and keys, and `read` only looks. Each returns "
    "the screen, or a background process's output. `end` kills one, and `list` shows them all.",
    arguments,
    ACCESS_INSPECT,
    TOOL_REACHES_OUT | TOOL_FINDS_SESSION,
    start_action,
};
