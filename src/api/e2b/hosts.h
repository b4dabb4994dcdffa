/* A sandbox's ports by host name, which the SDKs make as PORT-ID.DOMAIN. Ids are no secret here, so
 * the domain starts with one: SECRET.localhost, or SECRET under the configured link_origin. */
#pragma once

#include "hutch/api/api.h"

/* The `domain` of a sandbox. `secret` is NULL for one whose visitors must send a token. */
char *e2b_host_domain(const struct api_call *call, const char *secret);

/* Takes the request if its Host has that form. */
bool e2b_take_visit(struct api *api, struct http_request *request);
