/* The parts of the control plane, whose callers have a key. */
#pragma once

#include "hutch/api/api.h"

enum { E2B_DEFAULT_TIMEOUT_S = 300, E2B_MAX_TIMEOUT_S = 10 * 365 * 86400 };

extern const struct api_route e2b_create_routes[];
extern const struct api_route e2b_sandbox_routes[];
extern const struct api_route e2b_unsupported_routes[];
