/* computer. Each call ends with a screenshot unless it says otherwise, since a model must look. */
#include "tool_use.h"

#include "hutch/core/desktop.h"

static void on_acted(struct tool_use *use, json_t *screen)
{
    static const char *const facts[] = {"width", "height", "pointer", NULL};
    const json_t *pointer = fields_get(screen, "pointer");
    tool_result_say(&use->result, "The screen is %d by %d, and the pointer is at %d, %d.",
                    (int)fields_integer(screen, "width", 0),
                    (int)fields_integer(screen, "height", 0), (int)fields_integer(pointer, "x", 0),
                    (int)fields_integer(pointer, "y", 0));
    tool_result_copy_facts(&use->result, screen, facts);
    if (fields_get(screen, "png"))
        tool_result_add_picture(&use->result, fields_get(screen, "png"));
    tool_use_end(use);
}

static void start(struct tool_use *use)
{
    json_auto_t *request = json_pack("{sb}", "screenshot", true);
    for (const struct field *field = desktop_action_fields; field->name; field++)
        if (fields_get(use->arguments, field->name))
            (void)json_object_set(request, field->name, fields_get(use->arguments, field->name));
    struct error err;
    if (tool_step_begin(use, on_acted, NULL) &&
        desktop_act(use->session, use->actor, request, tool_step_callback(use), &err) < 0)
        tool_step_end(use, NULL, &err);
}

static bool fit(json_t *entry, const struct session *session)
{
    (void)entry;
    return desktop_is_present(session);
}

static const struct tool_argument arguments[] = {
    {{"action", .required = true}, "What to do.", desktop_action_fields},
    {{"x"},
     "Pixels from the left of the screenshot. move and drag need x and y. Without them, click, "
     "double_click and scroll act where the pointer is.",
     desktop_action_fields},
    {{"y"}, "Pixels from the top.", desktop_action_fields},
    {{"to_x"}, "For drag: where it ends.", desktop_action_fields},
    {{"to_y"}, "For drag: where it ends.", desktop_action_fields},
    {{"button"}, "For click, double_click and drag. The default is left.", desktop_action_fields},
    {{"modifiers"}, "Keys to hold during a click, drag, scroll or key.", desktop_action_fields},
    {{"direction"}, "For scroll.", desktop_action_fields},
    {{"count"},
     "How many clicks or presses of the key (1), or notches of the wheel (3).",
     desktop_action_fields},
    {{"text"}, "For type: any text. A newline presses Enter.", desktop_action_fields},
    {{"key"}, "For key: one key or chord, like Enter, PageDown or ctrl+l.", desktop_action_fields},
    {{"screenshot"}, "False leaves out the screenshot after an action.", desktop_action_fields},
    {{0}},
};

const struct builtin_tool tool_computer = {
    "computer",
    "Use the desktop",
    "See the sandbox's screen, and use its mouse and keyboard. Chromium is open there: press "
    "ctrl+l and type an address and a newline to go to it. A person may be using the same screen. "
    "Take a screenshot before you act, and click a field before you type in it.",
    arguments,
    ACCESS_WORK,
    TOOL_REACHES_OUT | TOOL_SHARES_NAME,
    start,
    .fit = fit,
};
