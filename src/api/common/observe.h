/* What every request leaves in the metrics and, if it is refused, in the audit log. */
#pragma once

#include "hutch/api/call.h"

void observe_arrival(struct api_call *call);
void observe_error(const struct api_call *call, unsigned status, const struct error *err);
void observe_answer(const struct api_call *call);
