#include "signature.h"

#include "hutch/base/base64.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/digest.h"
#include "hutch/core/pass.h"

#include <gnutls/crypto.h>
#include <string.h>

/* The signed text is "PATH:OPERATION:USER:TOKEN", and perhaps ":EXPIRY". */
struct claim {
    struct digest given;
    /* What precedes the token is hashed once, so a long path costs no more for each sandbox. */
    gnutls_hash_hd_t head;
    const char *tail;
    bool has_expired;
    bool is_genuine;
};

const char *e2b_query_value(const struct api_call *call, const char *name, const char *fallback)
{
    for (const struct http_parameter *given = http_query(call->http); given->name; given++)
        if (strcmp(given->name, name) == 0)
            return given->value;
    return fallback;
}

/* One that has expired admits nobody, so that its holder cannot use up the tenant's rate. */
static bool proves(void *context, const char *secret)
{
    struct claim *claim = context;
    struct digest expected;
    gnutls_hash_hd_t hash = gnutls_hash_copy(claim->head);
    if (!hash)
        abort();
    (void)gnutls_hash(hash, secret, strlen(secret));
    (void)gnutls_hash(hash, claim->tail, strlen(claim->tail));
    gnutls_hash_deinit(hash, expected.bytes);
    claim->is_genuine |= digest_equal(&expected, &claim->given);
    return claim->is_genuine && !claim->has_expired;
}

static bool decode(const char *signature, struct digest *digest)
{
    static const char version[] = "v1_";
    auto_buffer struct buffer bytes = {0};
    size_t skipped = strlen(version);
    if (strncmp(signature, version, skipped) != 0 ||
        base64_decode(&bytes, signature + skipped, strlen(signature) - skipped) < 0 ||
        bytes.size != sizeof(digest->bytes))
        return false;
    memcpy(digest->bytes, bytes.data, bytes.size);
    return true;
}

int e2b_admit_signature(struct api_call *call, struct error *err)
{
    const char *user = e2b_query_value(call, "username", "");
    const char *expiry = e2b_query_value(call, "signature_expiration", NULL);
    uint64_t expiry_s = UINT64_MAX;
    struct claim claim = {0};
    /* With a colon in the user, one text could be read as two different requests. */
    if (!decode(e2b_query_value(call, "signature", ""), &claim.given) || strchr(user, ':') ||
        (expiry && number_parse(expiry, &expiry_s) < 0))
        return error_refuse(err, ERROR_UNAUTHENTICATED, "invalid signature");
    auto_free char *head =
        memory_format("%s:%s:%s:", e2b_query_value(call, "path", ""),
                      strcmp(http_method(call->http), "POST") == 0 ? "write" : "read", user);
    auto_free char *tail = expiry ? memory_format(":%s", expiry) : memory_strdup("");
    claim.tail = tail;
    claim.has_expired = expiry_s < (uint64_t)clock_wall_ms() / 1000;
    if (gnutls_hash_init(&claim.head, GNUTLS_DIG_SHA256) < 0)
        abort();
    (void)gnutls_hash(claim.head, head, strlen(head));
    int rc = pass_admit_by_proof(call->core, PASS_FOR_WORK, proves, &claim, &call->actor, err);
    gnutls_hash_deinit(claim.head, NULL);
    /* Programs look for these words. */
    if (!claim.is_genuine)
        return error_hint(err, error_refuse(err, ERROR_UNAUTHENTICATED, "invalid signature"),
                          "The URL was changed, or its sandbox has ended.");
    return claim.has_expired
               ? error_refuse(err, ERROR_UNAUTHENTICATED, "signature is already expired")
               : rc;
}
