#include "code_contexts.h"

#include "callers.h"
#include "hutch/base/memory.h"
#include "hutch/core/context.h"
#include "replies.h"
#include "routes.h"

#include <limits.h>
#include <string.h>

/* It is there from the start, as far as a client can tell. */
#define DEFAULT_CONTEXT "python"
#define JUPYTER_PREFIX "jupyter:"

static const struct field create_fields[] = {
    {"language", FIELD_STRING},
    {"cwd", FIELD_STRING, .max = PATH_MAX - 1},
    {0},
};

int e2b_choose_language(const char *given, const char **language, struct error *err)
{
    static const char *const names[][2] = {{"", "python"},
                                           {"python", "python"},
                                           {"javascript", "javascript"},
                                           {"js", "javascript"},
                                           {"bash", "bash"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(given ? given : "", names[i][0]) == 0) {
            *language = names[i][1];
            return 0;
        }
    }
    if (given && strncmp(given, JUPYTER_PREFIX, strlen(JUPYTER_PREFIX)) == 0) {
        *language = given;
        return 0;
    }
    return error_hint(
        err, error_refuse(err, ERROR_INVALID_ARGUMENT, "hutch has no language \"%.64s\"", given),
        "Use \"python\", \"javascript\", \"bash\", or \"" JUPYTER_PREFIX
        "\" and the name of a kernel that is installed.");
}

static json_t *all_definitions(const struct session *session)
{
    json_t *all = json_pack("{s{ss ss}}", DEFAULT_CONTEXT, "language", DEFAULT_CONTEXT, "workdir",
                            session_workdir(session));
    (void)json_object_update_new(all, context_definitions(session));
    return all;
}

int e2b_find_context(const struct session *session, const char *id, bool *is_python,
                     struct error *err)
{
    json_auto_t *all = all_definitions(session);
    const char *language = fields_string(json_object_get(all, id), "language", NULL);
    if (!language)
        return error_refuse(err, ERROR_NOT_FOUND, "the context \"%.64s\" was not found", id);
    *is_python = strcmp(language, "python") == 0;
    return 0;
}

static json_t *describe(const char *id, const json_t *definition)
{
    return json_pack("{ss ss ss}", "id", id, "language", fields_string(definition, "language", ""),
                     "cwd", fields_string(definition, "workdir", ""));
}

static void list(struct api_call *call)
{
    json_auto_t *all = all_definitions(call->session);
    json_t *contexts = json_array();
    const char *id = NULL;
    const json_t *definition = NULL;
    json_object_foreach (all, id, definition)
        (void)json_array_append_new(contexts, describe(id, definition));
    api_reply(call, 200, contexts);
}

/* An empty cell shows that the interpreter and the directory are there. A restart follows, so that
 * the caller's first cell is number 1. */
struct creation {
    struct api_call *call;
    char id[ID_SIZE];
    struct error err;
};

static void on_undone(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    (void)err;
    auto_free struct creation *creation = context;
    api_reply_error(creation->call, &creation->err);
}

static void undo(struct creation *creation, const struct error *err)
{
    struct session *session = creation->call->session;
    creation->err = *err;
    if (session_is_awake(session)) {
        (void)context_delete(session, creation->id, NULL,
                             (struct json_callback){on_undone, creation});
        return;
    }
    context_undefine(session, creation->id);
    on_undone(creation, NULL, NULL);
}

static void on_created(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    struct creation *creation = context;
    struct api_call *call = creation->call;
    struct error unwanted;
    if (!err && call->hung_up && error_refuse(&unwanted, ERROR_CONFLICT, "the client has gone") < 0)
        err = &unwanted;
    if (err) {
        undo(creation, err);
        return;
    }
    json_auto_t *all = context_definitions(call->session);
    api_reply(call, 200, describe(creation->id, json_object_get(all, creation->id)));
    free(creation);
}

static void on_tried(void *context, json_t *result, const struct error *err)
{
    struct creation *creation = context;
    json_auto_t *outcome = result;
    struct error failure;
    if (e2b_check_reachable(creation->call->session, &failure) < 0)
        err = &failure;
    if (!err && !fields_boolean(outcome, "ok", false) &&
        error_refuse(&failure, ERROR_CONFLICT, "the interpreter did not start (%s): %s",
                     fields_string(outcome, "status", ""),
                     fields_string(outcome, "stderr", "")) < 0)
        err = &failure;
    if (err)
        undo(creation, err);
    else
        (void)context_restart(creation->call->session, creation->id, NULL,
                              (struct json_callback){on_created, creation});
}

static char *choose_workdir(const struct api_call *call)
{
    const char *cwd = fields_string(call->body, "cwd", "");
    return *cwd == '/'
               ? memory_strdup(cwd)
               : memory_format("%s%s%s", session_workdir(call->session), *cwd ? "/" : "", cwd);
}

static void create(struct api_call *call)
{
    static const struct command_events events = {.on_result = on_tried};
    auto_free struct creation *creation = memory_alloc(sizeof(*creation));
    auto_free char *workdir = choose_workdir(call);
    const char *language = "";
    struct error err;
    creation->call = call;
    id_make(creation->id, "ctx");
    int rc = e2b_choose_language(fields_string(call->body, "language", NULL), &language, &err);
    json_auto_t *cell = json_pack("{ss ss ss si}", "code", "", "context", creation->id, "language",
                                  language, "max_output_bytes", (int)KIB);
    if (rc < 0 || fields_check(code_fields, cell, &err) < 0 ||
        context_define(call->session, creation->id, language, workdir, &err) < 0) {
        api_reply_error(call, &err);
        return;
    }
    struct creation *begun = take_ptr(&creation);
    struct command *command = NULL;
    if (command_start(call->session, &(struct command_request){cell, .actor = &call->actor},
                      &events, begun, &command, &err) < 0)
        undo(begun, &err);
}

static void on_changed(void *context, json_t *reply, const struct error *err)
{
    (void)reply;
    struct api_call *call = context;
    if (err && !(err->code == ERROR_NOT_FOUND && strcmp(call->parameter, DEFAULT_CONTEXT) == 0))
        api_reply_error(call, err);
    else
        api_reply(call, 200, json_object());
}

static void restart(struct api_call *call)
{
    (void)context_restart(call->session, call->parameter, NULL,
                          (struct json_callback){on_changed, call});
}

static void remove_context(struct api_call *call)
{
    (void)context_delete(call->session, call->parameter, NULL,
                         (struct json_callback){on_changed, call});
}

/* The JavaScript client sends only the token for traffic. */
static int admit(struct api_call *call, struct error *err)
{
    if (http_header(call->http, "X-Access-Token"))
        return e2b_admit_access_token(call, err);
    return e2b_admit_pass(call, PASS_FOR_TRAFFIC,
                          http_header(call->http, "E2B-Traffic-Access-Token"), err);
}

static const struct api_route routes[] = {
    {"POST", "/contexts", create, NULL, create_fields, .access = ACCESS_WORK},
    {"GET", "/contexts", list, .access = ACCESS_WORK},
    {"POST", "/contexts/{context}/restart", restart, .access = ACCESS_WORK},
    {"DELETE", "/contexts/{context}", remove_context, .access = ACCESS_WORK},
    {0},
};

static const struct api_route *const tables[] = {routes, NULL};

const struct api_front e2b_context_front = {tables, "", admit, e2b_find_sandbox,
                                            e2b_reply_sandbox_error};
