/* A token, then on the next line a key set. A token has one spelling, and only the claims that the
 * seeds' keys signed may verify under those keys. */
#include "../../src/core/auth/jwks.h"
#include "harness.h"
#include "hutch/base/base64.h"

static void append_part(struct buffer *token, const char *data, size_t size)
{
    auto_buffer struct buffer text = {0};
    base64_encode(&text, data, size);
    for (const char *at = buffer_text(&text); *at && *at != '='; at++)
        buffer_append(token, *at == '+' ? "-" : *at == '/' ? "_" : at, 1);
}

static void check_token(const char *text, const struct jwks *set)
{
    const int64_t now_ms = 1800000000000;
    struct error err;
    auto_jwt struct jwt token = {0};
    if (jwt_parse(text, &token, &err) < 0) {
        CHECK(err.code == ERROR_UNAUTHENTICATED);
        return;
    }
    auto_buffer struct buffer again = {0};
    buffer_printf(&again, "%s.", token.signed_part.data);
    append_part(&again, token.signature.data, token.signature.size);
    CHECK(same_text(again.data, text));

    int64_t expires_at_ms = 0;
    if (jwt_check_times(&token, now_ms, 60000, &expires_at_ms, &err) == 0)
        CHECK(expires_at_ms > now_ms);
    const char *mark = NULL;
    if (jwks_verify(set, &token, &mark, &err) < 0)
        return;
    CHECK(jwks_knows(set, &token) && jwks_has_mark(set, mark));
    CHECK(json_object_size(token.claims) == 1 && same_text(jwt_string(token.claims, "sub"), "a"));
}

void fuzz(const char *data, size_t size)
{
    auto_free char *text = fuzz_text(data, size);
    const char *keys = fuzz_cut(text, "\n");
    struct error err;
    struct jwks set = {0};
    (void)jwks_parse(keys, strlen(keys), size % 2, &set, &err);
    CHECK(set.count <= JWKS_MAX_KEYS);

    /* Mutations of base64 seldom give JSON, so "HEADER CLAIMS" is taken as that and encoded. */
    auto_buffer struct buffer token = {0};
    if (*text == '{') {
        const char *claims = fuzz_cut(text, " ");
        append_part(&token, text, strlen(text));
        buffer_append_text(&token, ".");
        append_part(&token, claims, strlen(claims));
        buffer_append_text(&token, ".AAAA");
    }
    check_token(token.size ? token.data : text, &set);
    jwks_free(&set);
}
