/* Upstreams: the servers that the broker calls for sessions, with a secret that they never see.
 * This is who may ask what of which. An upstream is its entry in the configuration, to which the
 * root child has added "secret" and "ca_pem", and upstream_prepare() the parts of its URL. */
#pragma once

#include "hutch/core/session.h"

struct http_client;

#define UPSTREAM_LOCAL_URL "http://127.0.0.1:9112/upstream/"
/* The configuration's key for the authorities of the upstreams that have none of their own. */
#define UPSTREAM_SYSTEM_CA_KEY "upstream_ca_pem"

enum { UPSTREAM_MIN_SECRET_BYTES = 8, UPSTREAM_MAX_SECRET_BYTES = 8192 };

extern const struct field upstream_config_fields[];
extern const struct field upstream_list_fields[];

/* For an entry that has passed its table. Refuses keys that disagree, and adds "origin", "host"
 * and "base_path", which has no slash at its end. */
int upstream_prepare(json_t *upstream, struct error *err);

/* Those that the actor's tenant may use. */
int upstream_list(struct core *core, const struct actor *actor, const json_t *query, json_t **reply,
                  struct error *err);

/* Adds to `env` the variables of the session's upstreams. */
void upstream_add_variables(const struct session *session, json_t *env);

/* `path` is what follows the upstream's URL, as it was sent and with no query. It must fit one of
 * `patterns` however a server may read it. With NULL, it need only stay beneath the URL. */
int upstream_check_path(const json_t *patterns, const char *path, struct error *err);

/* One request of a session's. */
struct upstream_call {
    const char *name;
    const char *method;
    const char *path;
    unsigned retry_after_s; /* Set with ERROR_RATE_LIMITED. */
    unsigned status;        /* The upstream's, or 0. */
    uint64_t sent_bytes;
    uint64_t received_bytes;
    uint64_t started_us;
};

/* Checks the grant, the tenant, the method, the path and the rate. The caller holds `upstream`,
 * which a reload does not change, and owes a call to upstream_record(). A refusal is recorded. */
int upstream_admit(struct session *session, struct upstream_call *call, json_t **upstream,
                   struct error *err);

/* The event and the metrics. `err` may be NULL. */
void upstream_record(struct session *session, const struct upstream_call *call,
                     const struct error *err);

/* The configuration's egress.upstream_proxy, or NULL if the upstream is reached without it. */
const json_t *upstream_proxy_for(const struct session *session, const json_t *upstream);

/* What the calls of all sessions share. */
struct upstream_commons {
    struct http_client *client; /* Never NULL for a call that was admitted. */
    size_t gathered_bytes;      /* Of bodies that are held until they can be signed. */
};

struct upstream_commons *upstream_commons(const struct session *session);

/* What one session has taken of that, and of the loop's time. */
struct upstream_share {
    size_t gathered_bytes;
    uint64_t connections_paid_until_us;
};

struct upstream_share *upstream_share(struct session *session);

/* Gives 0 if the session may open a connection now, and charges it. Else the milliseconds after
 * which to ask again. */
uint64_t upstream_pay_for_connection(struct session *session, const json_t *upstream);
