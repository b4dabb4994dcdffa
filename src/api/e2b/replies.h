/* Errors as E2B's HTTP routes give them: {code, message}, where the code is the status. */
#pragma once

#include "hutch/api/call.h"

/* With the hint, which has no field of its own there. */
json_t *e2b_error_message(const struct error *err);

/* Whether the error is about the sandbox as a whole, rather than something in it. */
bool e2b_sandbox_is_gone(const struct error *err);

/* Whether the call named a user that the sandbox does not have, which to E2B is a 401. */
bool e2b_user_is_unknown(const struct error *err);

/* For struct api_front: the control plane's, and that of a sandbox's routes. */
void e2b_reply_control_error(struct api_call *call, unsigned status, const struct error *err);
void e2b_reply_sandbox_error(struct api_call *call, unsigned status, const struct error *err);
