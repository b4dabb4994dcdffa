/* A link as a caller is told of it. */
#pragma once

#include "hutch/api/api.h"

/* Puts `url` in the place of `secret` in a reply of web_link_create(). `host` is the request's Host
 * header, or NULL. */
void api_link_set_url(const struct api *api, const char *host, json_t *link);
