/* The upstreams' secrets and authorities, which the root child puts in the configuration. */
#pragma once

#include "config.h"

int config_upstreams_read(json_t *config, const struct config_source *source, struct error *err);

/* Sets "secret" from the object's "secret_file" or "secret_credential", if it has one. */
int config_upstreams_read_secret(json_t *object, const struct config_source *source,
                                 struct error *err);
