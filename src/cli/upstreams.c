/* `hutch upstream ls`. */
#include "output.h"
#include "table.h"
#include "verbs.h"

static const struct column columns[] = {
    {"NAME", NULL, "name", table_text},
    {"URL", NULL, "url", table_text},
    {"DESCRIPTION", NULL, "description", table_text},
    {0},
};

static int ls_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    json_auto_t *reply = json_pack("{s[]}", "upstreams");
    json_t *upstreams = json_object_get(reply, "upstreams");
    int rc = client_list(client, &(struct request){"GET", NULL, "/v1/upstreams"}, "upstreams",
                         upstreams, err);
    if (rc < 0)
        return rc;
    return options_flag(arguments, "json") ? output_json(reply, err)
                                           : table_print(columns, upstreams, err);
}

const struct verb verb_upstream_ls = {
    .name = "upstream ls",
    .synopsis = "[OPTIONS]",
    .summary = "List the upstreams that --credential can grant to a session",
    .run = ls_main,
};
