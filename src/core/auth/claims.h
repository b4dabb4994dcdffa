/* From the claims of a verified outside token to a tenant and a role. The host's tenant and the
 * admin's role come only from the configuration's own words, never from a claim's. */
#pragma once

#include "hutch/core/auth.h"
#include "hutch/data/fields.h"

/* A provider's fields for that. */
extern const struct field claims_fields[];

int claims_check_provider(const json_t *provider, struct error *err);

/* Sets the actor's tenant, role and id, or refuses with ERROR_FORBIDDEN. */
int claims_to_actor(const json_t *provider, const json_t *claims, struct actor *actor,
                    struct error *err);
