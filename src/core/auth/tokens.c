/* Session tokens. They are not stored. A signature is checked once and then remembered, while
 * whether the session, the maker's key and the signing key still stand is checked at every use. */
#include "../durable.h"
#include "../sessions/record.h"
#include "auth.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/data/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { VERIFIED_SLOTS = 4096 };

static const char *const token_role_names[] = {"viewer", "agent", NULL};

const struct field token_create_fields[] = {
    {"ttl_s", FIELD_INTEGER, .min = 1, .max = TOKEN_MAX_TTL_S},
    {"role", FIELD_CHOICE, .choices = token_role_names},
    {0},
};

struct verified {
    struct digest digest;
    char id[ID_SIZE];
    char session_id[ID_SIZE];
    char key_id[ID_SIZE];
    char signer_id[ID_SIZE];
    enum role role;
    int64_t expires_at_ms;
};

/* A token that falls on a slot in use takes it over. */
static struct verified *slot_of(const struct auth *auth, const struct digest *digest)
{
    return &auth->verified[(digest->bytes[0] << 8 | digest->bytes[1]) % VERIFIED_SLOTS];
}

/* Stands for the admin key in a token, so that replacing the key voids the token. The private key
 * goes in so that a token's holder cannot test guesses at an admin key that a person chose. */
static void mark_admin_key(const struct core *core, const struct signer *signer, char mark[ID_SIZE])
{
    const char *secret = jwt_string(signer->jwk, "d");
    const struct digest parts[] = {digest_of(secret, strlen(secret)), core->admin_key};
    struct digest digest = digest_of(parts, sizeof(parts));
    id_hex(mark, digest.bytes, ID_RANDOM_BYTES);
}

static json_t *make_claims(const struct session *session, const struct actor *actor,
                           const struct signer *signer, const json_t *request)
{
    int64_t ends_s =
        (clock_wall_ms() + 999) / 1000 + fields_integer(request, "ttl_s", TOKEN_DEFAULT_TTL_S);
    if (actor->expires_at_ms && actor->expires_at_ms / 1000 < ends_s)
        ends_s = actor->expires_at_ms / 1000;
    char id[ID_SIZE];
    char mark[ID_SIZE];
    id_make(id, "tok");
    mark_admin_key(session->core, signer, mark);
    return json_pack("{ss ss ss ss ss ss* sI}", "iss", TOKEN_ISSUER, "jti", id, "sub", session->id,
                     "role", fields_string(request, "role", "agent"), "key", actor->key_id, "mark",
                     strcmp(actor->key_id, ADMIN_KEY_ID) == 0 ? mark : NULL, "exp",
                     (json_int_t)ends_s);
}

int token_create(struct session *session, const struct actor *actor, const json_t *request,
                 struct json_callback callback, struct error *err)
{
    struct core *core = session->core;
    int rc = auth_permit_in_session(actor, ACCESS_MANAGE, err);
    if (rc < 0)
        return rc;
    const struct signer *signer = signer_current(core, err);
    if (!signer)
        return -EIO;
    json_auto_t *claims = make_claims(session, actor, signer, request);
    auto_buffer struct buffer token = {0};
    rc = jwt_sign(signer->jwk, claims, &token, err);
    if (rc < 0)
        return rc;
    json_t *reply =
        json_pack("{ss ss so}", "id", jwt_string(claims, "jti"), "role", jwt_string(claims, "role"),
                  "expires_at", text_time(fields_integer(claims, "exp", 0) * 1000));
    audit_record(core, (struct event){"token.created", actor, session->tenant, session->id,
                                      json_deep_copy(reply)});
    (void)json_object_set_new(reply, "token", json_string(token.data));
    /* The signing key or the session may be newer than the last sync. */
    durable_reply(core, reply, callback);
    return 0;
}

int token_verify(const struct core *core, const struct jwt *token, const struct digest *digest,
                 struct error *err)
{
    struct auth *auth = core->auth;
    const struct signer *signer = signer_find(auth, jwt_string(token->header, "kid"));
    if (!signer)
        return error_refuse(err, ERROR_UNAUTHENTICATED,
                            "the token's signing key is unknown or revoked");
    struct verified found = {*digest, .role = auth_role_of(jwt_string(token->claims, "role"))};
    int rc = jwt_verify(token, signer->key, err);
    if (rc == 0)
        rc = jwt_check_times(token, clock_wall_ms(), 0, &found.expires_at_ms, err);
    if (rc < 0)
        return rc;
    (void)snprintf(found.id, ID_SIZE, "%s", jwt_string(token->claims, "jti"));
    (void)snprintf(found.session_id, ID_SIZE, "%s", jwt_string(token->claims, "sub"));
    (void)snprintf(found.key_id, ID_SIZE, "%s", jwt_string(token->claims, "key"));
    memcpy(found.signer_id, signer->id, ID_SIZE);
    char mark[ID_SIZE];
    mark_admin_key(core, signer, mark);
    if (strcmp(found.key_id, ADMIN_KEY_ID) == 0 &&
        strcmp(jwt_string(token->claims, "mark"), mark) != 0)
        return error_refuse(err, ERROR_UNAUTHENTICATED, "the key that made the token is replaced");
    if (!auth->verified)
        auth->verified = memory_alloc(VERIFIED_SLOTS * sizeof(struct verified));
    *slot_of(auth, digest) = found;
    return 0;
}

bool token_is_verified(const struct auth *auth, const struct digest *digest)
{
    return auth->verified && digest_equal(&slot_of(auth, digest)->digest, digest);
}

int token_identify(const struct core *core, const struct digest *digest, struct actor *actor,
                   struct error *err)
{
    const struct verified *token = slot_of(core->auth, digest);
    memcpy(actor->id, token->id, ID_SIZE);
    memcpy(actor->session_id, token->session_id, ID_SIZE);
    memcpy(actor->key_id, token->key_id, ID_SIZE);
    memcpy(actor->signer_id, token->signer_id, ID_SIZE);
    actor->role = token->role;
    actor->expires_at_ms = token->expires_at_ms;
    const struct session *session = session_by_id(core, token->session_id);
    if (!session || session_check_alive(session, err) < 0)
        return error_refuse(err, ERROR_UNAUTHENTICATED, "the token's session has ended");
    memcpy(actor->tenant, session->tenant, sizeof(actor->tenant));
    return auth_check_standing(core->auth, actor, err);
}
