/* `hutch template ls`. */
#include "output.h"
#include "table.h"
#include "verbs.h"

static const struct column columns[] = {
    {"NAME", NULL, "name", table_text},
    {"SOURCE", NULL, "source", table_text},
    {"IMAGE", NULL, "image", table_text},
    {"DESCRIPTION", NULL, "description", table_text},
    {0},
};

static int ls_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    json_auto_t *templates = json_array();
    int rc = client_list(client, &(struct request){"GET", NULL, "/v1/templates"}, "templates",
                         templates, err);
    if (rc < 0)
        return rc;
    json_auto_t *reply = json_pack("{sO}", "templates", templates);
    if (options_flag(arguments, "json"))
        return output_json(reply, err);
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *template = json_array_get(templates, i);
        if (*client_text(template, "error"))
            output_note("%s is broken: %s", client_text(template, "name"),
                        client_text(template, "error"));
    }
    return table_print(columns, templates, err);
}

const struct verb verb_template_ls = {
    .name = "template ls",
    .synopsis = "[OPTIONS]",
    .summary = "List the templates that sessions can be made from",
    .details = "What is wrong with a broken template is said on standard error.\n",
    .run = ls_main,
};
