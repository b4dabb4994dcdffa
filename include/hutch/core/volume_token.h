/* The tokens with which a session reaches its volume through the broker. They have an issuer of
 * their own, so the API takes none of them, and none of the API's is taken here. */
#pragma once

#include "hutch/core/session.h"

enum { VOLUME_TOKEN_MAX_TTL_S = 900 };

enum volume_operation {
    VOLUME_LIST,
    VOLUME_STAT,
    VOLUME_GET,
    VOLUME_PUT,
    VOLUME_DELETE,
    VOLUME_MOVE,
    VOLUME_SYNC,
    VOLUME_OPERATION_COUNT,
};

extern const struct field volume_token_fields[];

/* For each request from inside a session, which must be running and have a volume. It counts
 * against the tenant's rate. The actor is the session, and has no role yet. */
int volume_token_admit(struct session *session, struct actor *actor, struct error *err);

/* The reply, or NULL. */
json_t *volume_token_create(struct session *session, const json_t *request, struct error *err);

/* `token` is NULL if the caller gave none. Fills in the rest of the actor. */
int volume_token_check(const struct session *session, const char *token,
                       enum volume_operation operation, struct actor *actor, struct error *err);
