/* `hutch drain` and `hutch reload`. */
#include "output.h"
#include "verbs.h"

static const struct option_group drain_options = {
    "Options",
    (const struct option_row[]){
        {"off", 0, OPTION_FLAG, "off", NULL, "Take new sessions again"},
        {0},
    },
};

static int drain_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    bool enabled = !options_flag(arguments, "off");
    json_auto_t *body = json_pack("{sb}", "enabled", enabled);
    json_auto_t *reply = NULL;
    int rc = client_call(client, &(struct request){"POST", NULL, "/v1/drain", .body = body}, &reply,
                         err);
    if (rc < 0 || options_flag(arguments, "json"))
        return rc < 0 ? rc : output_json(reply, err);
    auto_free char *line = memory_format("%s Sessions running: %" JSON_INTEGER_FORMAT,
                                         enabled ? "Draining." : "Taking new sessions.",
                                         json_integer_value(json_object_get(reply, "sessions")));
    return output_line(line, err);
}

static int reload_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    json_auto_t *reply = NULL;
    int rc = client_call(client, &(struct request){"POST", NULL, "/v1/reload"}, &reply, err);
    if (rc < 0 || options_flag(arguments, "json"))
        return rc < 0 ? rc : output_json(reply, err);
    const json_t *keys = json_object_get(reply, "needs_restart");
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_is_string(json_array_get(keys, i)))
            output_note("the new \"%s\" takes effect at the next start",
                        json_string_value(json_array_get(keys, i)));
    const json_t *warnings = json_object_get(reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            output_note("%s", json_string_value(json_array_get(warnings, i)));
    return 0;
}

const struct verb verb_drain = {
    .name = "drain",
    .synopsis = "[OPTIONS]",
    .summary = "Make the host take no new sessions",
    .details = "Its sessions go on, and stopped ones can resume. /readyz answers 503.\n"
               "It lasts, through restarts, until `hutch drain --off`.\n",
    .groups = (const struct option_group *const[]){&drain_options, NULL},
    .run = drain_main,
};

const struct verb verb_reload = {
    .name = "reload",
    .synopsis = "[OPTIONS]",
    .summary = "Make the daemon read its configuration again",
    .details = "If the file has a mistake, it fails with the line and nothing changes.\n",
    .run = reload_main,
};
