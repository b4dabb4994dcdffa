#include "tool_registry.h"

#include "hutch/base/memory.h"
#include "hutch/core/alike.h"
#include "hutch/core/tool.h"
#include "tool_run.h"

#include <string.h>

/* The clients refuse the whole list for one schema whose type is not "object", or which has true
 * or false for a property. `$schema` goes since the registry does not heed it. */
static json_t *describe_schema(const json_t *given)
{
    json_t *schema = json_copy((json_t *)given);
    json_t *properties = json_object();
    const char *name = NULL;
    json_t *property = NULL;
    json_object_foreach (fields_get(given, "properties"), name, property)
        (void)json_object_set_new(properties, name,
                                  json_is_object(property) ? json_incref(property)
                                  : json_is_true(property) ? json_object()
                                                           : json_pack("{s{}}", "not"));
    tool_table_add_shared(properties);
    (void)json_object_del(schema, "$schema");
    (void)json_object_update_new(schema,
                                 json_pack("{ss so}", "type", "object", "properties", properties));
    return schema;
}

static bool is_taken(const char *name, const json_t *entries)
{
    const struct builtin_tool *tool = tool_table_find(name);
    if (!tool || !(tool->traits & TOOL_SHARES_NAME))
        return tool;
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (strcmp(fields_string(json_array_get(entries, i), "name", ""), name) == 0)
            return true;
    return false;
}

/* Its session is thrown away, so it can change nothing unless it has a network or credentials. Of
 * those only its template knows, so the annotations promise nothing. */
static json_t *describe(const json_t *record, const json_t *entries)
{
    const char *name = fields_string(record, "name", "");
    return json_pack("{so ss sO so s{ss sb sb}}", "name",
                     json_sprintf("%s%s", is_taken(name, entries) ? "_" : "", name), "title", name,
                     "description", fields_get(record, "description"), "inputSchema",
                     describe_schema(fields_get(record, "input_schema")), "annotations", "title",
                     name, "readOnlyHint", false, "openWorldHint", true);
}

static void on_listed(void *context, json_t *reply, const struct error *err)
{
    struct mcp_request *request = context;
    json_auto_t *page = reply;
    json_auto_t *entries = request->state;
    const json_t *records = fields_get(page, "tools");
    for (size_t i = 0; i < json_array_size(records); i++)
        if (tool_allows(json_array_get(records, i), &request->actor))
            (void)json_array_append_new(entries, describe(json_array_get(records, i), entries));
    if (err)
        mcp_refuse(request, err);
    else
        mcp_answer(request, json_pack("{sO}", "tools", entries));
}

void tool_registry_list(struct mcp_request *request, json_t *entries)
{
    json_auto_t *query = json_pack("{ss si}", "state", "approved", "limit", TOOLS_MAX_IN_A_TENANT);
    struct error err;
    request->state = entries;
    if (auth_permit(&request->actor, ACCESS_MANAGE, &err) < 0)
        on_listed(request, NULL, NULL);
    else if (tool_list(request->core, &request->actor, query,
                       (struct json_callback){on_listed, request}, &err) < 0)
        on_listed(request, NULL, &err);
}

static void stop_job(struct tool_use *use)
{
    tool_cancel(use->job);
}

/* Takes the fields. */
static void step_job(struct tool_use *use, typeof(tool_call) *start, const char *name,
                     json_t *fields, tool_then *then)
{
    json_auto_t *owned = fields;
    struct tool_job *job = NULL;
    struct error err;
    if (!tool_step_begin(use, then, stop_job))
        return;
    if (start(use->request->core, use->actor, name, owned, tool_step_callback(use), &job, &err) < 0)
        tool_step_end(use, NULL, &err);
    else
        use->job = job;
}

static void on_called(struct tool_use *use, json_t *run)
{
    static const char *const names[] = {"version", NULL};
    if (fields_boolean(run, "ok", false))
        use->result.value = json_incref(json_object_get(run, "output"));
    if (use->result.value && json_string_length(fields_get(run, "stdout")))
        tool_result_say(&use->result, "[stdout]");
    tool_run_show(&use->result, run);
    tool_result_copy_facts(&use->result, run, names);
    tool_use_end(use);
}

/* `session` and `description` are the tool's own if its schema has them. */
static void on_found(struct tool_use *use, json_t *record)
{
    static const struct tool_argument none[] = {{{0}}};
    static const char *const shared[] = {"session", "description"};
    const json_t *properties = fields_get(fields_get(record, "input_schema"), "properties");
    json_auto_t *input = json_copy(use->arguments);
    json_auto_t *ours = json_object();
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (!json_object_get(properties, shared[i])) {
            (void)json_object_set(ours, shared[i], json_object_get(input, shared[i]));
            (void)json_object_del(input, shared[i]);
        }
    if (!json_object_get(ours, "session"))
        use->named_session = NULL;
    struct error err;
    if (tool_table_check(none, ours, &err) < 0 ||
        (use->named_session && tool_use_peek(use, &err) < 0))
        tool_use_fail(use, &err);
    else
        step_job(use, tool_call, fields_string(record, "name", ""),
                 json_pack("{sO}", "input", input), on_called);
}

static void on_missing(struct tool_use *use, const struct error *err)
{
    if (err->code != ERROR_NOT_FOUND && err->code != ERROR_FORBIDDEN) {
        tool_use_fail(use, err);
        return;
    }
    if (use->instead) {
        use->instead(use);
        return;
    }
    auto_free char *message =
        memory_format("there is no tool \"%.200s\"", mcp_string(use->request->params, "name"));
    mcp_fail(tool_use_detach(use), MCP_INVALID_PARAMS, message);
}

void tool_registry_call(struct tool_use *use)
{
    const char *name = mcp_string(use->request->params, "name");
    json_auto_t *query = json_pack("{ss}", "state", "approved");
    struct error err;
    if (*name == '_' && tool_table_find(name + 1))
        name++;
    use->rescue = on_missing;
    if (tool_step_begin(use, on_found, NULL) &&
        tool_get(use->request->core, use->actor, name, query, tool_step_callback(use), &err) < 0)
        tool_step_end(use, NULL, &err);
}

static void show_findings(struct tool_result *result, const json_t *findings, const char *kind)
{
    static const char *const details[] = {"traceback", "stdout", "stderr"};
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        auto_buffer struct buffer place = {0};
        if (fields_get(finding, "test"))
            buffer_printf(&place, ", test %d", (int)fields_integer(finding, "test", 0));
        if (fields_get(finding, "line"))
            buffer_printf(&place, ", line %d", (int)fields_integer(finding, "line", 0));
        tool_result_say(result, "%s (%s%s): %s", kind, fields_string(finding, "check", ""),
                        buffer_text(&place), fields_string(finding, "message", ""));
        for (size_t at = 0; at < COUNT_OF(details); at++)
            tool_result_add(result, fields_get(finding, details[at]));
    }
}

static void on_published(struct tool_use *use, json_t *reply)
{
    static const char *const names[] = {"name", "version", "state", NULL};
    struct tool_result *result = &use->result;
    const json_t *report = fields_get(reply, "report");
    const char *state = fields_string(reply, "state", "");
    result->failed = strcmp(state, "failed") == 0;
    tool_result_say(result, "Version %d of %s: %s %s", (int)fields_integer(reply, "version", 0),
                    fields_string(reply, "name", ""), fields_string(report, "summary", ""),
                    result->failed ? ""
                    : strcmp(state, "approved") == 0
                        ? "It can be called now."
                        : "It can be called once an admin approves it.");
    show_findings(result, fields_get(report, "errors"), "Error");
    show_findings(result, fields_get(report, "warnings"), "Warning");
    tool_result_copy_facts(result, reply, names);
    tool_use_end(use);
}

static void publish(struct tool_use *use)
{
    const char *name = fields_string(use->arguments, "name", "");
    if (tool_table_find(name)) {
        tool_use_refuse(use, "\"%s\" is the name of a built-in tool, so choose another", name);
        return;
    }
    json_t *fields = NULL;
    struct error err;
    if (tool_use_peek(use, &err) < 0 ||
        alike_tool_settings(use->request->session, &fields, &err) < 0) {
        tool_use_fail(use, &err);
        return;
    }
    (void)json_object_update_missing(fields, use->arguments);
    (void)json_object_del(fields, "name");
    (void)json_object_del(fields, "session");
    step_job(use, tool_publish, name, fields, on_published);
}

static bool is_enabled(const struct mcp_settings *settings)
{
    return settings->publish_tool;
}

static const struct tool_argument arguments[] = {
    {{"name", FIELD_STRING, .required = true, .min = 1, .max = 64},
     "Letters, digits, _ and -, starting with a letter. A name in use gets a new version."},
    {{"description", .required = true},
     "What the new tool does, for the model that will call it.",
     tool_fields},
    {{"language", .required = true}, "That of the code.", tool_fields},
    {{"code", .required = true},
     "One file that defines run(input), which returns a JSON value. No secrets.",
     tool_fields},
    {{"input_schema", .required = true}, "A JSON Schema of the input, an object.", tool_fields},
    {{"tests", .required = true},
     "Each has an `input`, and the `output` that run must return or a part of the `error` that it "
     "must raise.",
     tool_fields},
    {{"requirements"}, "Packages for pip or npm, like \"pandas>=2\".", tool_fields},
    {{0}},
};

const struct builtin_tool tool_publish_tool = {
    "publish_tool",
    "Publish a tool",
    "Publish Python or JavaScript as a tool that others can call. It is checked and its tests are "
    "run, and then it may need an admin's approval. Each call runs in a fresh sandbox, without "
    "your files and with no more network than yours.",
    arguments,
    ACCESS_MANAGE,
    TOOL_REACHES_OUT | TOOL_FINDS_SESSION,
    publish,
    is_enabled,
};
