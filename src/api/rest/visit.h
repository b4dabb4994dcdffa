/* A request whose Host is a link's. No route of the API exists there, and no key counts. */
#pragma once

#include "hutch/api/call.h"

void visit_handle(struct api_call *call);
