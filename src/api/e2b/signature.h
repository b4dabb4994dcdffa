/* Signed URLs. Their signature is a digest of the request and a sandbox's access token, and they
 * name no sandbox. */
#pragma once

#include "hutch/api/call.h"

/* An `admit` for a request whose query has `signature`. */
int e2b_admit_signature(struct api_call *call, struct error *err);

/* The first of that name, before the query has been checked. */
const char *e2b_query_value(const struct api_call *call, const char *name, const char *fallback);
