/* What the gate refused while a command ran. */
#pragma once

#include "hutch/core/session.h"

/* A hint, as a string; or NULL if nothing was refused since that time. */
json_t *refusals_explain(const struct session *session, uint64_t since_ms);
