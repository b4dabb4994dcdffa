/* New sessions for a caller who may have no more than a session that it has already. */
#pragma once

#include "hutch/core/session.h"

/* A create request for an empty session with this one's template, image, user, variables, limits,
 * timers, network, credentials and skills. */
json_t *alike_request(const struct session *session);

/* What `other` has beyond the session, like "higher limits", or NULL. Either may be a sketch. */
const char *alike_find_excess(const struct session *other, const struct session *session);

/* The `template` and `network` under which a tool has no more than this session. A tool cannot
 * lower its template's limits or drop its credentials, so where those are more: ERROR_FORBIDDEN. */
int alike_tool_settings(const struct session *session, json_t **settings, struct error *err);
