/* Who is calling, in E2B's headers. Those that take only a call are for struct api_front. */
#pragma once

#include "hutch/api/call.h"
#include "hutch/core/pass.h"

/* A key in X-API-KEY, or else in Authorization. */
int e2b_admit_key(struct api_call *call, struct error *err);

/* E2b-Sandbox-Id with X-Access-Token. */
int e2b_admit_access_token(struct api_call *call, struct error *err);
/* The sandbox of the pass that was admitted, if it is reachable. */
int e2b_find_sandbox(struct api_call *call, struct error *err);
/* One that is paused counts as gone, unless traffic may resume it. Any work would, so a call of
 * several steps asks before each. */
int e2b_check_reachable(const struct session *session, struct error *err);

/* The user that an RPC is to act as, or NULL for the session's. It comes as Basic auth, but is no
 * credential. The caller frees it. */
int e2b_chosen_user(const struct api_call *call, char **user, struct error *err);

/* E2b-Sandbox-Id with that secret, which may be NULL. */
int e2b_admit_pass(struct api_call *call, enum pass_secret kind, const char *secret,
                   struct error *err);
/* The same for a sandbox that the request names in another way. */
int e2b_admit_pass_for(struct api_call *call, const char *id, enum pass_secret kind,
                       const char *secret, struct error *err);
