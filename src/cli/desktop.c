/* `hutch desktop`. */
#include "hutch/base/base64.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "output.h"
#include "verbs.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_WORDS = 4 };

/* The field that each word after an action fills. A place may be left out if it is optional. */
static const struct action {
    const char *name;
    const char *synopsis;
    const char *fields[MAX_WORDS];
    int word_counts[2];
} actions[] = {
    {"screenshot", "FILE", {NULL}, {1, 1}},
    {"click", "[X Y]", {"x", "y"}, {0, 2}},
    {"double_click", "[X Y]", {"x", "y"}, {0, 2}},
    {"move", "X Y", {"x", "y"}, {2, 2}},
    {"drag", "X Y TO_X TO_Y", {"x", "y", "to_x", "to_y"}, {4, 4}},
    {"scroll", "up|down|left|right [X Y]", {"direction", "x", "y"}, {1, 3}},
    {"type", "TEXT", {"text"}, {1, 1}},
    {"key", "KEY", {"key"}, {1, 1}},
};

static const struct option_group options = {
    "Options",
    (const struct option_row[]){
        {"button", 0, OPTION_TEXT, "request.button", "BUTTON", "left, middle or right"},
        {"hold", 0, OPTION_LIST, "request.modifiers", "KEY",
         "Hold ctrl, shift, alt or super; may be given again"},
        {"count", 0, OPTION_INTEGER, "request.count", "N",
         "So many clicks, presses of the key or notches of the wheel"},
        {0},
    },
};

static int add_word(json_t *body, const char *field, const char *word, struct error *err)
{
    static const char *const numbers[] = {"x", "y", "to_x", "to_y"};
    bool is_number = false;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        is_number |= strcmp(field, numbers[i]) == 0;
    uint64_t pixels = 0;
    if (is_number && (number_parse(word, &pixels) < 0 || pixels > INT32_MAX))
        return usage_refuse(err, "\"%s\" is not a number of pixels", word);
    json_t *value = is_number ? json_integer((json_int_t)pixels) : options_string(word, err);
    if (!value)
        return USAGE_FAILURE;
    return json_object_set_new(body, field, value);
}

static int read_action(const struct arguments *arguments, json_t *body, struct error *err)
{
    const char *name = arguments->operands[1];
    const struct action *action = NULL;
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcmp(actions[i].name, name) == 0)
            action = &actions[i];
    if (!action)
        return usage_refuse(err, "there is no action \"%s\"", name);
    int count = arguments->operand_count - 2;
    if (count != action->word_counts[0] && count != action->word_counts[1])
        return usage_refuse(err, "%s takes %s", name, action->synopsis);
    int rc = add_word(body, "action", name, err);
    for (int i = 0; rc == 0 && i < count && action->fields[i]; i++)
        rc = add_word(body, action->fields[i], arguments->operands[2 + i], err);
    return rc;
}

static int save_picture(const char *base64, const char *path, struct error *err)
{
    auto_buffer struct buffer png = {0};
    if (base64_decode(&png, base64, strlen(base64)) < 0 || !png.size)
        return error_refuse(err, ERROR_BAD_GATEWAY, "the daemon sent no picture");
    if (strcmp(path, "-") == 0)
        return output_write(png.data, png.size, err);
    auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int rc = fd < 0 ? -errno : fd_write_all(fd, png.data, png.size);
    return rc < 0 ? error_set(err, rc, "write %s", path) : 0;
}

static int desktop_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    json_t *body = options_object(arguments, "request");
    bool is_screenshot = strcmp(arguments->operands[1], "screenshot") == 0;
    bool wants_json = options_flag(arguments, "json");
    int rc = read_action(arguments, body, err);
    if (rc < 0)
        return rc;
    if (is_screenshot && wants_json && strcmp(arguments->operands[2], "-") == 0)
        return usage_refuse(err, "--json and the picture cannot both go to standard output");
    json_auto_t *screen = NULL;
    struct request request = {"POST", arguments->operands[0], "/desktop", .body = body};
    rc = client_call(client, &request, &screen, err);
    if (rc >= 0 && is_screenshot)
        rc = save_picture(client_text(screen, "png"), arguments->operands[2], err);
    if (rc < 0)
        return rc;
    (void)json_object_del(screen, "png");
    return wants_json ? output_json(screen, err) : 0;
}

const struct verb verb_desktop = {
    .name = "desktop",
    .synopsis = "[OPTIONS] SESSION ACTION [ARGUMENT...]",
    .summary = "Take a screenshot of a session's desktop, or use its mouse and keyboard",
    .details = "The actions are screenshot FILE, click [X Y], double_click [X Y], move X Y,\n"
               "drag X Y TO_X TO_Y, scroll up|down|left|right [X Y], type TEXT and key KEY.\n"
               "A FILE of - is standard output. Put -- before a TEXT that starts with a dash.\n",
    .groups = (const struct option_group *const[]){&options, NULL},
    .min_operands = 2,
    .max_operands = 2 + MAX_WORDS,
    .run = desktop_main,
};
