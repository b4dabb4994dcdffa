/* The registry of tools: code that a tenant has published, each call of which gets a session of its
 * own. Requests have passed their tables. Each callback runs exactly once if the call has returned
 * 0, and never before that. A change is answered once it would survive a power cut. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/core/session.h"

/* A publishing or a call that is under way. It lasts until its callback. */
struct tool_job;

enum {
    TOOLS_MAX_IN_A_TENANT = 200,
    TOOL_MAX_VERSIONS = 10,
    TOOL_MAX_CODE_BYTES = 256 * 1024,
    TOOL_MAX_SETTINGS_BYTES = 32 * 1024, /* All but the code and the tests, as JSON. */
    TOOL_MAX_TESTS = 20,
    TOOL_MAX_TESTS_BYTES = 128 * 1024,
    TOOL_MAX_REQUIREMENTS = 50,
    TOOL_MAX_OUTPUT_BYTES = 8 * 1024 * 1024,
    TOOL_MAX_TIMEOUT_MS = 10 * 60 * 1000,
    TOOL_TEST_TIMEOUT_MS = 30 * 1000,
    TOOL_MAX_TEST_TIMEOUT_MS = 2 * 60 * 1000,
};

extern const struct field tool_config_fields[];
extern const struct field tool_fields[];
extern const struct field tool_list_fields[];
extern const struct field tool_get_fields[];
extern const struct field tool_tenant_fields[];
extern const struct field tool_approve_fields[];
extern const struct field tool_call_fields[];

/* A version that fails its checks is no error: the reply's report says why. */
int tool_publish(struct core *core, const struct actor *actor, const char *name, json_t *request,
                 struct json_callback callback, struct tool_job **job, struct error *err);

/* Runs the approved version. A tool that fails is no error either. */
int tool_call(struct core *core, const struct actor *actor, const char *name, json_t *request,
              struct json_callback callback, struct tool_job **job, struct error *err);

/* Ends its session. The callback still comes. */
void tool_cancel(struct tool_job *job);

/* With the state "approved", these are the versions that calls would run. */
int tool_list(struct core *core, const struct actor *actor, json_t *query,
              struct json_callback callback, struct error *err);
int tool_get(struct core *core, const struct actor *actor, const char *name, json_t *query,
             struct json_callback callback, struct error *err);

/* `query`, which may be NULL, is of tool_tenant_fields. */
int tool_approve(struct core *core, const struct actor *actor, const char *name,
                 const json_t *query, const json_t *request, struct json_callback callback,
                 struct error *err);
int tool_delete(struct core *core, const struct actor *actor, const char *name, const json_t *query,
                struct json_callback callback, struct error *err);

/* Whether a record's `allowed_roles` let that actor call it. */
bool tool_allows(const json_t *record, const struct actor *actor);

/* Appends compact JSON and a newline, as text_dump() does, but with all the digits that its reals
 * need: they are a tool's data. Safe on the thread pool. */
void tool_dump(const json_t *value, struct buffer *out);
