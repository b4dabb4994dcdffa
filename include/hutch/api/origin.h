/* Keeping other sites' pages, open in someone's browser, away from the API. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>
#include <stdbool.h>

/* `scheme` is the request's, and `host` its Host header or NULL. */
bool origin_is_allowed(const char *origin, const char *scheme, const char *host,
                       const json_t *allowed);

int origin_refuse(const char *origin, struct error *err);
