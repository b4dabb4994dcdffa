/* A process's input and output over a WebSocket. Binary frames are bytes, and text frames JSON. */
#pragma once

#include "hutch/api/call.h"

extern const struct field attach_fields[];

void attach_handle(struct api_call *call);
