/* The front for E2B's SDKs: their control plane, what envd and the code interpreter serve in a
 * sandbox, and a sandbox's ports. A sandbox is a session. It holds no policy. */
#pragma once

#include "hutch/api/api.h"

/* Serves the request if it is one of E2B's, and says whether it was. */
bool e2b_take_request(struct api *api, struct http_request *request);

/* What is in the configuration's `e2b`. */
extern const struct field e2b_config_fields[];
