/* create_session, destroy_session and share. */
#include "tool_use.h"

#include "hutch/api/link.h"
#include "hutch/core/alike.h"
#include "hutch/core/ports.h"
#include "hutch/core/web_link.h"

static void on_created(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_result_say(&use->result, "Created %s. To work there, give that as `session` in each call.",
                    session_id(use->session));
    tool_use_end(use);
}

/* A volume is for one session at a time, so the new one does not get the URL's. */
static void create(struct tool_use *use)
{
    json_auto_t *fields = NULL;
    struct error err;
    if (tool_use_peek(use, &err) < 0 || alike_request(use->request->session, &fields, &err) < 0) {
        tool_use_fail(use, &err);
        return;
    }
    (void)json_object_update_new(
        fields, json_pack("{sO? sn}", "name", fields_get(use->arguments, "name"), "volume"));
    tool_step_make_session(use, fields, on_created);
}

static bool may_create(const struct mcp_settings *settings)
{
    return settings->create_session;
}

static const struct tool_argument create_arguments[] = {
    {{"name"}, "A name that can stand for its id.", session_create_fields},
    {{0}},
};

const struct builtin_tool tool_create_session = {
    "create_session",
    "Create another sandbox",
    "Create a second, empty sandbox with the same settings as yours, and return its id. You "
    "already have one, so use this only to keep work apart.",
    create_arguments,
    ACCESS_MANAGE,
    TOOL_ONLY_ADDS | TOOL_FINDS_SESSION,
    create,
    may_create,
};

static void on_deleted(void *context, const struct error *err)
{
    tool_step_end(context, NULL, err);
}

static void on_destroyed(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_result_say(&use->result, "Destroyed %s, with its processes and files.",
                    session_id(use->session));
    tool_use_end(use);
}

static void destroy(struct tool_use *use)
{
    struct error err;
    int rc = tool_use_peek(use, &err);
    if (rc == 0 && !use->session)
        rc = error_refuse(&err, ERROR_NOT_FOUND, "you have no session yet");
    if (rc == 0)
        rc = mcp_check_ending(use->request, &err);
    if (rc < 0)
        tool_use_fail(use, &err);
    else if (tool_step_begin(use, on_destroyed, NULL))
        session_delete(use->session, use->actor, -1, on_deleted, use);
}

static bool may_destroy(const struct mcp_settings *settings)
{
    return settings->destroy_session;
}

static const struct tool_argument destroy_arguments[] = {{{0}}};

const struct builtin_tool tool_destroy_session = {
    "destroy_session",
    "Destroy a sandbox",
    "End the sandbox that `session` names, or else your own, and delete its files for good. Files "
    "in /mnt/user-data are kept.",
    destroy_arguments,
    ACCESS_HALT,
    TOOL_FINDS_SESSION,
    destroy,
    may_destroy,
};

static void on_linked(struct tool_use *use, json_t *link)
{
    api_link_set_url(use->request->api, use->request->host, link);
    tool_result_say(&use->result, "%s\nAnyone with this link can open it until %s.",
                    fields_string(link, "url", ""), fields_string(link, "expires_at", ""));
    tool_result_add_facts(&use->result, json_incref(link));
    tool_use_end(use);
}

static void make_link(struct tool_use *use)
{
    const json_t *arguments = use->arguments;
    json_auto_t *fields =
        json_pack("{sO* sO* sO*}", "port", fields_get(arguments, "port"), "path",
                  fields_get(arguments, "path"), "ttl_s", fields_get(arguments, "ttl_s"));
    struct error err;
    if (tool_step_begin(use, on_linked, NULL) &&
        web_link_create(use->session, use->actor, fields, tool_step_callback(use), &err) < 0)
        tool_step_end(use, NULL, &err);
}

static void on_ports(struct tool_use *use, json_t *reply)
{
    if (!json_array_size(fields_get(reply, "ports")))
        tool_result_note(&use->result, "nothing listens on that port yet");
    make_link(use);
}

static struct process_query *ask_for_ports(struct session *session, const char *id, json_t *query,
                                           struct json_callback callback)
{
    (void)id;
    return port_list(session, query, callback);
}

static void share(struct tool_use *use)
{
    json_t *port = fields_get(use->arguments, "port");
    if (port && !fields_get(use->arguments, "path"))
        tool_step_ask_process(use, ask_for_ports, NULL, json_pack("{sO}", "port", port), on_ports);
    else
        make_link(use);
}

static const struct tool_argument share_arguments[] = {
    {{"port"}, "The port of a web server in the sandbox.", web_link_fields},
    {{"path"}, "A file, or a directory, which is served as a site.", web_link_fields},
    {{"ttl_s"}, "Seconds until the link expires. Default 3600.", web_link_fields},
    {{0}},
};

const struct builtin_tool tool_share = {
    "share",
    "Share a link",
    "Make a link that a person can open in a browser. Give either `port` or `path`. The link "
    "needs no login, and ends with the sandbox.",
    share_arguments,
    ACCESS_MANAGE,
    TOOL_ONLY_ADDS | TOOL_REACHES_OUT,
    share,
};
