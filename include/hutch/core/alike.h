/* New sessions for a caller who may have no more than a session that it has already. */
#pragma once

#include "hutch/core/session.h"

/* A create request for an empty session with this one's template, image, user, variables, limits,
 * timers, network, credentials and skills. Root and mounts come from the template as it is now, so
 * where those are more: ERROR_FORBIDDEN. */
int alike_request(const struct session *session, json_t **request, struct error *err);

/* What `other` has beyond the session, like "higher limits", or NULL. Either may be a sketch. */
const char *alike_find_excess(const struct session *other, const struct session *session);

/* The `template` and `network` under which a tool has no more than this session. A tool has all
 * else as its template does, so where that is more: ERROR_FORBIDDEN. */
int alike_tool_settings(const struct session *session, json_t **settings, struct error *err);
