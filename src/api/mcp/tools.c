#include "tools.h"

#include "hutch/base/memory.h"
#include "tool_registry.h"
#include "tool_use.h"

static bool is_enabled(const struct mcp_request *request, const struct builtin_tool *tool)
{
    return !tool->is_enabled || tool->is_enabled(&request->settings);
}

/* A session that cannot be found is for a call to complain of. */
static json_t *list_built_in(struct mcp_request *request)
{
    struct error err;
    const struct session *session =
        mcp_peek_session(request, NULL, &err) == 0 ? request->session : NULL;
    json_t *entries = json_array();
    for (const struct builtin_tool *const *at = tool_table; *at; at++) {
        const struct builtin_tool *tool = *at;
        if (!is_enabled(request, tool) ||
            auth_permit_in_session(&request->actor, tool->access, &err) < 0)
            continue;
        json_auto_t *entry = tool_table_describe(tool);
        if (!tool->fit || (session && tool->fit(entry, session)))
            (void)json_array_append(entries, entry);
    }
    return entries;
}

void mcp_tools_list(struct mcp_request *request)
{
    if (fields_get(request->params, "cursor"))
        mcp_fail(request, MCP_INVALID_PARAMS, "the list of tools has one page, and no cursor");
    else
        tool_registry_list(request, list_built_in(request));
}

static bool fits(const struct builtin_tool *tool, const struct session *session)
{
    json_auto_t *entry = tool_table_describe(tool);
    return tool->fit(entry, session);
}

static void on_session(struct tool_use *use, json_t *reply)
{
    (void)reply;
    if (!use->tool->fit || fits(use->tool, use->session)) {
        use->tool->start(use);
        return;
    }
    struct error err;
    (void)error_refuse(&err, ERROR_UNSUPPORTED, "session %s has nothing for %s to work with",
                       session_id(use->session), use->tool->name);
    tool_use_fail(use, &err);
}

static void call_built_in(struct tool_use *use)
{
    const struct builtin_tool *tool = use->tool;
    struct error err;
    if (auth_permit_in_session(use->actor, tool->access, &err) < 0 ||
        tool_table_check(tool->arguments, use->arguments, &err) < 0)
        tool_use_fail(use, &err);
    else if (tool->traits & TOOL_FINDS_SESSION)
        tool->start(use);
    else
        tool_step_find_session(use, tool->access, on_session);
}

static bool fits_session(struct tool_use *use, const char *named)
{
    struct error err;
    bool found = mcp_peek_session(use->request, named, &err) == 0;
    bool is_fit = found && fits(use->tool, use->request->session);
    session_release(take_ptr(&use->request->session));
    return is_fit;
}

static void call_by_name(struct tool_use *use)
{
    if (!(use->tool->traits & TOOL_SHARES_NAME) || fits_session(use, NULL) ||
        (use->named_session && fits_session(use, use->named_session))) {
        call_built_in(use);
        return;
    }
    use->instead = call_built_in;
    tool_registry_call(use);
}

void mcp_tools_call(struct mcp_request *request)
{
    const char *name = mcp_string(request->params, "name");
    json_t *arguments = fields_get(request->params, "arguments");
    const struct builtin_tool *tool = name ? tool_table_find(name) : NULL;
    if (!name) {
        mcp_fail(request, MCP_INVALID_PARAMS, "\"name\" must be the name of a tool");
    } else if (arguments && !json_is_object(arguments)) {
        mcp_fail(request, MCP_INVALID_PARAMS, "\"arguments\" must be an object");
    } else if (!tool) {
        tool_registry_call(tool_use_new(request, NULL, arguments));
    } else if (is_enabled(request, tool)) {
        call_by_name(tool_use_new(request, tool, arguments));
    } else {
        auto_free char *message =
            memory_format("there is no tool \"%s\": the configuration's mcp.%s is off", name, name);
        mcp_fail(request, MCP_INVALID_PARAMS, message);
    }
}
