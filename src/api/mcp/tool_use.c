/* The beginning and the end of a tool's call. */
#include "tool_use.h"

#include "hutch/base/memory.h"
#include "hutch/core/work.h"
#include "hutch/wire/launch.h"

#include <stdarg.h>
#include <stdio.h>

#define SAVED_IN_VOLUME VIEW_VOLUME_PATH "/tool-results"
#define SAVED_ELSEWHERE "/tmp/tool-results"

static void on_cancel(struct mcp_request *request)
{
    struct tool_use *use = request->state;
    if (use->stop)
        use->stop(use);
}

struct tool_use *tool_use_new(struct mcp_request *request, const struct builtin_tool *tool,
                              json_t *arguments)
{
    struct tool_use *use = memory_alloc(sizeof(*use));
    const char *named = mcp_string(arguments, "session");
    use->request = request;
    use->actor = &request->actor;
    use->tool = tool;
    use->arguments = arguments ? json_incref(arguments) : json_object();
    use->named_session = named && *named ? named : NULL;
    use->kept = json_object();
    request->state = use;
    request->on_cancel = on_cancel;
    return use;
}

struct mcp_request *tool_use_detach(struct tool_use *use)
{
    struct mcp_request *request = use->request;
    request->on_cancel = NULL;
    tool_result_free(&use->result);
    buffer_free(&use->download);
    json_decref(use->arguments);
    json_decref(use->kept);
    free(use->state);
    free(use);
    return request;
}

int tool_use_peek(struct tool_use *use, struct error *err)
{
    int rc = mcp_peek_session(use->request, use->named_session, err);
    use->session = rc == 0 && *session_id(use->request->session) ? use->request->session : NULL;
    return rc;
}

static void answer(struct tool_use *use)
{
    typeof(use->undo) undo = use->undo;
    use->undo = NULL;
    if (use->request->cancelled && undo) {
        undo(use);
        return;
    }
    struct error ignored;
    if (!use->session)
        (void)tool_use_peek(use, &ignored);
    json_t *result =
        use->request->cancelled
            ? json_object()
            : tool_result_describe(&use->result, use->session ? session_id(use->session) : NULL);
    mcp_answer(tool_use_detach(use), result);
}

static void on_saved(struct tool_use *use, json_t *reply)
{
    (void)reply;
    answer(use);
}

static void on_unsaved(struct tool_use *use, const struct error *err)
{
    free(take_ptr(&use->result.whole_path));
    use->result.unsaved_reason = memory_strdup(err->message);
    answer(use);
}

static void save(struct tool_use *use, json_t *reply)
{
    (void)reply;
    struct tool_result *result = &use->result;
    json_auto_t *record = session_describe(use->session);
    char id[ID_SIZE];
    id_make(id, "result");
    result->whole_path = memory_format(
        "%s/%s.txt", fields_get(record, "volume") ? SAVED_IN_VOLUME : SAVED_ELSEWHERE, id);
    use->rescue = on_unsaved;
    tool_step_upload(use, result->whole_path, result->body.data, result->body.size, on_saved);
}

static void gather(void *context)
{
    struct tool_use *use = context;
    tool_result_gather(&use->result);
}

static void on_gathered(void *context)
{
    struct tool_use *use = context;
    struct error err;
    if (use->result.whole_path || !tool_result_is_long(&use->result)) {
        answer(use);
    } else if (auth_permit_in_session(use->actor, ACCESS_WORK, &err) < 0) {
        on_unsaved(use, &err);
    } else if (use->session) {
        save(use, NULL);
    } else {
        use->rescue = on_unsaved;
        tool_step_find_session(use, ACCESS_WORK, save);
    }
}

void tool_use_end(struct tool_use *use)
{
    if (use->request->cancelled)
        answer(use);
    else
        work_sized(use->request->loop, tool_result_weigh(&use->result), gather, on_gathered, use);
}

void tool_use_fail(struct tool_use *use, const struct error *err)
{
    mcp_note_error(use->request, err);
    tool_result_fail(&use->result, err);
    tool_use_end(use);
}

void tool_use_refuse(struct tool_use *use, const char *format, ...)
{
    struct error err = {ERROR_INVALID_ARGUMENT};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err.message, sizeof(err.message), format, args);
    va_end(args);
    tool_use_fail(use, &err);
}

bool tool_use_permit(struct tool_use *use, enum access access)
{
    struct error err;
    if (auth_permit_in_session(use->actor, access, &err) == 0)
        return true;
    tool_use_fail(use, &err);
    return false;
}
