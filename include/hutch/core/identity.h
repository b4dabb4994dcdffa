/* Outside identity providers, as the configuration describes them. */
#pragma once

#include "hutch/data/fields.h"

enum { IDENTITY_MAX_JWKS_BYTES = 256 * 1024 };

/* Whoever reads the configuration adds to each provider what its files hold: `jwks_text` for
 * `jwks_file`, and `ca_pem` for a `jwks_url` with https. */
extern const struct field identity_config_fields[];

/* Checks what a field table cannot: how the fields of one provider go together. */
int identity_check_provider(const json_t *provider, struct error *err);

/* Whether the text is a key set, with a key that can be used and none that is broken. */
int identity_check_jwks(const char *text, size_t size, struct error *err);
