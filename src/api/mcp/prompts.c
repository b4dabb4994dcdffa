#include "prompts.h"

#include "hutch/base/memory.h"
#include "hutch/core/skill.h"
#include "hutch/data/text.h"
#include "hutch/wire/launch.h"

void mcp_prompts_list(struct mcp_request *request)
{
    struct error err;
    if (mcp_peek_session(request, NULL, &err) < 0) {
        mcp_refuse(request, &err);
        return;
    }
    json_auto_t *records = skill_list_held(request->session);
    json_t *prompts = json_array();
    size_t index = 0;
    const json_t *record = NULL;
    json_array_foreach (records, index, record)
        (void)json_array_append_new(
            prompts, json_pack("{sO sO s[{ss ss}]}", "name", fields_get(record, "name"),
                               "description", fields_get(record, "description"), "arguments",
                               "name", "task", "description", "What to do with the skill"));
    mcp_answer(request, json_pack("{so}", "prompts", prompts));
}

static json_t *say(json_t *text)
{
    return json_pack("{ss s{ss so}}", "role", "user", "content", "type", "text", "text", text);
}

static void on_skill(void *context, json_t *reply, const struct error *err)
{
    struct mcp_request *request = context;
    json_auto_t *skill = reply;
    if (err) {
        mcp_refuse(request, err);
        return;
    }
    json_t *task = fields_get(fields_get(request->params, "arguments"), "task");
    auto_free char *text = memory_format(
        "Follow this skill. Its files are in " VIEW_SKILLS_PATH "/%s in the sandbox.\n\n%s",
        fields_string(skill, "name", ""), fields_string(skill, "body", ""));
    json_t *messages = json_pack("[o]", say(text_string(text)));
    if (json_string_length(task))
        (void)json_array_append_new(messages, say(json_incref(task)));
    mcp_answer(request, json_pack("{sO so}", "description", fields_get(skill, "description"),
                                  "messages", messages));
}

void mcp_prompts_get(struct mcp_request *request)
{
    static const struct field fields[] = {{"task", FIELD_BYTES}, {0}};
    const char *name = mcp_string(request->params, "name");
    json_t *arguments = fields_get(request->params, "arguments");
    struct error err;
    if (!name || (arguments && !json_is_object(arguments)))
        mcp_fail(request, MCP_INVALID_PARAMS,
                 "\"name\" must be a string, and \"arguments\" an object");
    else if ((arguments && fields_check(fields, arguments, &err) < 0) ||
             mcp_peek_session(request, NULL, &err) < 0)
        mcp_refuse(request, &err);
    else if (skill_get_held(request->session, name, (struct json_callback){on_skill, request},
                            &err) < 0)
        mcp_fail(request, MCP_INVALID_PARAMS, err.message);
}
