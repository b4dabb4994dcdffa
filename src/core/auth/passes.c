/* A pass's secrets are made from its id and the private signing key, so they are never stored. */
#include "hutch/store/passes.h"
#include "../sessions/record.h"
#include "auth.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/core/pass.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>

struct pass {
    struct list among_all;
    struct list in_session;
    char holder[ACTOR_ID_SIZE];
    struct actor actor; /* With no tenant. Its id is the pass's. */
    struct pass_secrets secrets;
};

static struct pass *pass_at(struct list *link)
{
    return container_of(link, struct pass, in_session);
}

/* The admin key goes in so that replacing it voids its passes. */
static void derive_secrets(const struct core *core, const struct signer *signer, struct pass *pass)
{
    const char *key = jwt_string(signer->jwk, "d");
    for (int kind = 0; kind < PASS_SECRET_COUNT; kind++) {
        auto_buffer struct buffer message = {0};
        buffer_printf(&message, "%s %d", pass->actor.id, kind);
        if (strcmp(pass->actor.key_id, ADMIN_KEY_ID) == 0)
            buffer_append(&message, &core->admin_key, sizeof(core->admin_key));
        struct digest code;
        if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, strlen(key), message.data, message.size,
                             code.bytes) < 0)
            abort();
        id_hex(pass->secrets.text[kind], code.bytes, PASS_SECRET_DIGITS / 2);
    }
}

static struct pass *hold(struct core *core, const struct pass_row *row)
{
    struct auth *auth = core->auth;
    struct pass *pass = memory_alloc(sizeof(*pass));
    pass->actor = (struct actor){.role = ROLE_AGENT, .expires_at_ms = row->expires_at_ms};
    (void)snprintf(pass->holder, sizeof(pass->holder), "%s", row->holder);
    (void)snprintf(pass->actor.id, sizeof(pass->actor.id), "%s", row->id);
    (void)snprintf(pass->actor.session_id, ID_SIZE, "%s", row->session_id);
    (void)snprintf(pass->actor.key_id, ID_SIZE, "%s", row->key_id);
    (void)snprintf(pass->actor.signer_id, ID_SIZE, "%s", row->signer_id);
    const struct signer *signer = signer_find(auth, row->signer_id);
    if (signer)
        derive_secrets(core, signer, pass);
    struct list *of_session = map_get(&auth->passes_by_session, pass->actor.session_id);
    if (!of_session) {
        of_session = memory_alloc(sizeof(*of_session));
        list_init(of_session);
        map_put(&auth->passes_by_session, pass->actor.session_id, of_session);
    }
    list_append(of_session, &pass->in_session);
    list_append(&auth->passes, &pass->among_all);
    return pass;
}

/* A row that cannot be deleted now is dropped at the next start. */
static void drop(struct core *core, struct pass *pass)
{
    struct error err;
    if (store_delete_pass(core->store, pass->actor.id, &err) < 0)
        log_error("%s", err.message);
    list_remove(&pass->among_all);
    list_remove(&pass->in_session);
    struct list *of_session = map_get(&core->auth->passes_by_session, pass->actor.session_id);
    if (list_empty(of_session)) {
        map_remove(&core->auth->passes_by_session, pass->actor.session_id);
        free(of_session);
    }
    explicit_bzero(pass, sizeof(*pass));
    free(pass);
}

void passes_end(struct core *core, const char *session_id)
{
    for (struct list *left; (left = map_get(&core->auth->passes_by_session, session_id));)
        drop(core, pass_at(left->next));
}

static void on_row(void *core, const struct pass_row *row)
{
    (void)hold(core, row);
}

int passes_load(struct core *core, struct error *err)
{
    int rc = store_visit_passes(core->store, on_row, core, err);
    list_each (link, &core->auth->passes) {
        struct pass *pass = container_of(link, struct pass, among_all);
        if (!session_by_id(core, pass->actor.session_id) ||
            !signer_find(core->auth, pass->actor.signer_id))
            drop(core, pass);
    }
    return rc;
}

static bool is_for(const struct pass *pass, const struct actor *actor, const struct signer *signer)
{
    return strcmp(pass->holder, actor->id) == 0 && strcmp(pass->actor.key_id, actor->key_id) == 0 &&
           pass->actor.expires_at_ms == actor->expires_at_ms &&
           strcmp(pass->actor.signer_id, signer->id) == 0;
}

int pass_issue(struct session *session, const struct actor *actor, struct pass_secrets *secrets,
               struct error *err)
{
    struct core *core = session->core;
    int rc = auth_permit_in_session(actor, ACCESS_MANAGE, err);
    if (rc == 0)
        rc = session_check_alive(session, err);
    if (rc < 0)
        return rc;
    const struct signer *signer = signer_current(core, err);
    if (!signer)
        return -EIO;
    struct list *others = map_get(&core->auth->passes_by_session, session->id);
    size_t count = 0;
    for (struct list *link = others ? others->next : NULL; link != others; link = link->next) {
        count++;
        if (is_for(pass_at(link), actor, signer)) {
            *secrets = pass_at(link)->secrets;
            return 0;
        }
    }
    char id[ID_SIZE];
    id_make(id, "pass");
    struct pass_row row = {id,         session->id,         actor->id, actor->key_id,
                           signer->id, actor->expires_at_ms};
    rc = store_add_pass(core->store, &row, err);
    if (rc < 0)
        return rc;
    *secrets = hold(core, &row)->secrets;
    if (count >= PASS_MAX_IN_A_SESSION)
        drop(core, pass_at(others->next));
    audit_record(core, (struct event){"pass.created", actor, session->tenant, session->id,
                                      json_pack("{ss}", "id", id)});
    return 0;
}

static const struct session *find_live(const struct core *core, const char *session_id,
                                       struct error *err)
{
    const struct session *session = session_by_id(core, session_id);
    if (session && session_check_alive(session, err) == 0)
        return session;
    (void)error_refuse(err, ERROR_NOT_FOUND, "there is no session \"%s\"", session_id);
    return NULL;
}

static int admit(struct core *core, const struct pass *pass, struct actor *actor, struct error *err)
{
    const struct session *session = find_live(core, pass->actor.session_id, err);
    if (!session)
        return -EINVAL;
    struct actor known = pass->actor;
    memcpy(known.tenant, session->tenant, sizeof(known.tenant));
    memcpy(known.request_id, actor->request_id, sizeof(known.request_id));
    memcpy(known.trace_id, actor->trace_id, sizeof(known.trace_id));
    *actor = known;
    int rc = auth_check_standing(core->auth, actor, err);
    if (rc < 0)
        actor->role = ROLE_NONE;
    return rc < 0 ? rc : quota_count_request(core->auth, actor, err);
}

int pass_admit(struct core *core, const char *session_id, enum pass_secret kind, const char *given,
               struct actor *actor, struct error *err)
{
    struct list *passes = given && strlen(given) == PASS_SECRET_DIGITS
                              ? map_get(&core->auth->passes_by_session, session_id)
                              : NULL;
    for (struct list *link = passes ? passes->next : NULL; link != passes; link = link->next)
        if (gnutls_memcmp(pass_at(link)->secrets.text[kind], given, PASS_SECRET_DIGITS) == 0)
            return admit(core, pass_at(link), actor, err);
    if (!find_live(core, session_id, err))
        return -EINVAL;
    return error_refuse(err, ERROR_UNAUTHENTICATED, "%s",
                        given ? "that access token is not valid" : "no access token was given");
}

int pass_admit_by_proof(struct core *core, enum pass_secret kind,
                        bool (*proves)(void *context, const char *secret), void *context,
                        struct actor *actor, struct error *err)
{
    list_each (link, &core->auth->passes) {
        const struct pass *pass = container_of(link, struct pass, among_all);
        if (proves(context, pass->secrets.text[kind]))
            return admit(core, pass, actor, err);
    }
    return error_refuse(err, ERROR_UNAUTHENTICATED, "that signature is not valid");
}
