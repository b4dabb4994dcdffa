/* What a template may say of its services, and the definitions for init that this becomes. */
#pragma once

#include "../commands/program.h"

enum { SERVICE_MAX_NAME_BYTES = 64 };

/* The one field `services`. */
extern const struct field definition_fields[];

/* What the table cannot say. `services` may be NULL. */
int definition_check_all(const json_t *services, struct error *err);

/* Appends a service_definition. `session` has what comes from the session, and `template_env` the
 * variables that only the operator chose. Safe on the thread pool. */
void definition_put(struct buffer *out, const json_t *service, struct program session,
                    json_t *template_env);
