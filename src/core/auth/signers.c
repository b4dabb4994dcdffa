/* The keys that sign session tokens. The newest signs; an older one is kept for as long as a token
 * of its own can last. */
#include "../durable.h"
#include "auth.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/data/text.h"

#include <stdio.h>
#include <string.h>

const struct field token_rotate_fields[] = {
    {"revoke_tokens", FIELD_BOOLEAN},
    {0},
};

static struct signer *signer_at(struct list *link)
{
    return container_of(link, struct signer, link);
}

int signer_load(void *core, const struct signer_row *row, struct error *err)
{
    json_auto_t *jwk = json_loads(row->jwk, 0, NULL);
    struct jwt_key *key = NULL;
    int rc = jwt_key_import(jwk, &key, err);
    if (rc < 0)
        return error_wrap(err, rc, "read the signing key %s", row->id);
    struct signer *signer = memory_alloc(sizeof(*signer));
    *signer =
        (struct signer){.created_at_ms = row->created_at_ms, .jwk = json_incref(jwk), .key = key};
    (void)snprintf(signer->id, sizeof(signer->id), "%s", row->id);
    list_append(&((struct core *)core)->auth->signers, &signer->link);
    return 0;
}

/* No token that we signed with a key retired before this time is still good. */
static int64_t horizon_ms(void)
{
    return clock_wall_ms() - (TOKEN_MAX_TTL_S + 1) * INT64_C(1000);
}

/* An old key is deleted only by the next rotation, and a copy of it must not sign until then. */
const struct signer *signer_find(const struct auth *auth, const char *id)
{
    for (struct list *link = auth->signers.previous; link != &auth->signers;
         link = link->previous) {
        if (strcmp(signer_at(link)->id, id) == 0)
            return signer_at(link);
        if (signer_at(link)->created_at_ms < horizon_ms())
            break;
    }
    return NULL;
}

static int add_signer(struct core *core, struct error *err)
{
    char id[ID_SIZE];
    json_auto_t *jwk = NULL;
    int rc = jwt_generate(&jwk, err);
    if (rc < 0)
        return rc;
    id_make(id, "sig");
    (void)json_object_set_new(jwk, "kid", json_string(id));
    auto_free char *text = json_dumps(jwk, JSON_COMPACT);
    struct signer_row row = {id, text, clock_wall_ms()};
    rc = store_add_signer(core->store, &row, err);
    if (rc == 0)
        rc = signer_load(core, &row, err);
    explicit_bzero(text, strlen(text));
    return rc;
}

const struct signer *signer_current(struct core *core, struct error *err)
{
    if (list_empty(&core->auth->signers) && add_signer(core, err) < 0)
        return NULL;
    return signer_at(core->auth->signers.previous);
}

/* A key was retired when the next one was made. */
static int forget_retired(struct core *core, int64_t before_ms, struct error *err)
{
    struct list *signers = &core->auth->signers;
    while (signers->next != signers->previous &&
           signer_at(signers->next->next)->created_at_ms < before_ms) {
        int rc = store_delete_signer(core->store, signer_at(signers->next)->id, err);
        if (rc < 0)
            return rc;
        auto_free struct signer *signer = signer_at(list_shift(signers));
        json_decref(signer->jwk);
        jwt_key_free(signer->key);
    }
    return 0;
}

int token_rotate(struct core *core, const struct actor *actor, const json_t *request,
                 struct json_callback callback, struct error *err)
{
    bool revokes = fields_boolean(request, "revoke_tokens", false);
    int rc = auth_permit(actor, ACCESS_HOST, err);
    if (rc == 0)
        rc = add_signer(core, err);
    if (rc < 0)
        return rc;
    const struct signer *signer = signer_at(core->auth->signers.previous);
    json_auto_t *reply =
        json_pack("{ss so}", "id", signer->id, "created_at", text_time(signer->created_at_ms));
    audit_record(core, (struct event){"signing_key.rotated", actor,
                                      .data = json_pack("{ss sb}", "id", signer->id,
                                                        "revoke_tokens", revokes)});
    rc = forget_retired(core, revokes ? INT64_MAX : horizon_ms(), err);
    watch_sweep(core->auth, actor);
    if (rc == 0)
        durable_reply(core, json_incref(reply), callback);
    return rc;
}
