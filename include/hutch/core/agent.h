/* Sub-agents: a task for a coding CLI in a session. All that differs between CLIs is in their
 * adapters, which the operator writes and are trusted. What a CLI prints is not. */
#pragma once

#include "hutch/core/session.h"

struct agent;

/* The configuration's key for all the adapters by name, complete and checked. */
#define AGENT_ADAPTERS_KEY "agent_adapters"

enum { AGENT_MAX_ADAPTERS = 64, AGENT_DEFAULT_TIMEOUT_MS = 30 * 60 * 1000 };

extern const struct field agent_config_fields[];
extern const struct field agent_adapter_fields[];
extern const struct field agent_name_field;
extern const struct field agent_fields[];

/* What the table cannot say of an adapter, once it has all that it extends. */
int agent_check_adapter(const json_t *adapter, struct error *err);

/* The adapters that the session's template names: [{name, description}]. */
json_t *agent_list_offered(const struct session *session);

/* None runs before the start has returned. */
struct agent_events {
    /* These two come only with `stream`. The second borrows {kind, text}, and after it has returned
     * false the CLI is held back until agent_want_progress(). */
    void (*on_start)(void *context, const char *process_id, uint32_t pid);
    bool (*on_progress)(void *context, json_t *progress);
    /* Exactly once, and last. It takes `result`, which is NULL if there is an error. */
    void (*on_result)(void *context, json_t *result, const struct error *err);
};

/* `fields` have passed agent_fields. Resumes the session if it is stopped. */
int agent_start(struct session *session, const struct actor *actor, json_t *fields,
                const struct agent_events *events, void *context, struct agent **agent,
                struct error *err);
void agent_want_progress(struct agent *agent);
/* Kills the CLI and all that it started. Only the result follows. */
void agent_cancel(struct agent *agent);
