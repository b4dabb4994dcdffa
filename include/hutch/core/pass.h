/* Passes: secrets that stand in for one caller's key in one session, for clients that cannot renew
 * a token. A pass has an agent token's rights. It lasts until the session ends, or the key or the
 * signing key does, and the same caller is given the same one again. */
#pragma once

#include "hutch/core/session.h"

enum { PASS_SECRET_DIGITS = 32, PASS_MAX_IN_A_SESSION = 64 };

/* A front says which it takes for what, so that each can be handed on without the others. */
enum pass_secret { PASS_FOR_WORK, PASS_FOR_TRAFFIC, PASS_FOR_HOST_NAME, PASS_SECRET_COUNT };

struct pass_secrets {
    char text[PASS_SECRET_COUNT][PASS_SECRET_DIGITS + 1];
};

/* For an actor who has found the session for ACCESS_MANAGE, or made it. One more than a session may
 * have ends its oldest. */
int pass_issue(struct session *session, const struct actor *actor, struct pass_secrets *secrets,
               struct error *err);

/* These two are auth_admit() for a pass. The first gives ERROR_NOT_FOUND if no live session has
 * that id. `given` may be NULL. */
int pass_admit(struct core *core, const char *session_id, enum pass_secret kind, const char *given,
               struct actor *actor, struct error *err);
/* For a request that names no session, and has only something that was made with a secret. */
int pass_admit_by_proof(struct core *core, enum pass_secret kind,
                        bool (*proves)(void *context, const char *secret), void *context,
                        struct actor *actor, struct error *err);
