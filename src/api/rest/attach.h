/* A process's input and output over a WebSocket. Binary frames are bytes, and text frames JSON. */
#pragma once

#include "call.h"

extern const struct field attach_fields[];

void attach_handle(struct rest_call *call);
