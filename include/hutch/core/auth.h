/* Who is calling, and what they may do. Only digests of keys are kept. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/base/id.h"

#include <jansson.h>
#include <stdint.h>

struct auth_watch;
struct core;
struct session;

/* Its admins operate the host. Another tenant's admins have a say in that tenant alone. */
#define HOST_TENANT "default"
/* Of every key that the daemon makes. Hex digits follow. */
#define KEY_PREFIX "hutch_"

enum { TENANT_NAME_SIZE = 64, ACTOR_ID_SIZE = 128, TRACE_ID_SIZE = 33 };

enum role { ROLE_NONE, ROLE_VIEWER, ROLE_AGENT, ROLE_ADMIN };

/* In the order of the enum, ending with NULL. */
extern const char *const auth_role_names[];

struct actor {
    char tenant[TENANT_NAME_SIZE];
    enum role role;
    char id[ACTOR_ID_SIZE];   /* For the audit log: "admin", or a key's id, say. Never a secret. */
    char session_id[ID_SIZE]; /* The one session that a token is good for, or empty. */
    char request_id[ID_SIZE];
    char trace_id[TRACE_ID_SIZE]; /* May be empty. */

    /* What its rights last for. Each may be empty or 0. */
    char key_id[ID_SIZE]; /* Its key, or the one that made its token. */
    char signer_id[ID_SIZE];
    int64_t expires_at_ms;
};

/* What a call asks of its caller. The strictest is 0, so a call that says nothing gets that. */
enum access {
    ACCESS_HOST,   /* An admin of HOST_TENANT. */
    ACCESS_TENANT, /* Any admin. */
    ACCESS_MANAGE, /* An agent or admin, but no session token. */
    ACCESS_WORK,   /* An agent or admin, or an agent's token for the session that the call names. */
    ACCESS_HALT,   /* The same, and the host's admins may name another tenant's session. */
    ACCESS_INSPECT, /* As ACCESS_WORK, or a viewer if the session is running: it would wake it. */
    ACCESS_READ,    /* As ACCESS_HALT, or a viewer. */
    ACCESS_INFO,    /* Anyone who is known. */
};

/* Fills in who `key` stands for. `key` is NULL if the caller gave none. */
int auth_identify(const struct core *core, const char *key, struct actor *actor, struct error *err);

/* The same for a front, once for each request: it counts against the tenant's rate. */
int auth_admit(struct core *core, const char *key, struct actor *actor, struct error *err);
/* For each further call that an admitted request holds. */
int auth_admit_again(struct core *core, const struct actor *actor, struct error *err);

bool auth_operates_host(const struct actor *actor);

/* The refusal of each of these is ERROR_FORBIDDEN. */

/* For a call that names no session. */
int auth_permit(const struct actor *actor, enum access access, struct error *err);
/* For one that does, as far as can be told without the session. session_find() does all of it. */
int auth_permit_in_session(const struct actor *actor, enum access access, struct error *err);
/* auth_permit(), for a call that names a tenant, or "*" for all. */
int auth_permit_tenant(const struct actor *actor, enum access access, const char *tenant,
                       struct error *err);
/* For a file call's checked request, which may have `allow_protected`. */
int auth_permit_file_call(const struct actor *actor, const json_t *request, struct error *err);

/* ERROR_CONFLICT unless the session is running, for a caller that may not or will not wake it. */
int auth_check_viewable(const struct session *session, struct error *err);

/* `on_void` runs at most once, when the actor's key or token is revoked or expires, and must not
 * end a watch. The result is NULL if that cannot happen. */
struct auth_watch *auth_watch(struct core *core, const struct actor *actor,
                              void (*on_void)(void *context), void *context);
void auth_unwatch(struct auth_watch *watch);
