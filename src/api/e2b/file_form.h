/* An upload as a form: each part named "file" is written in turn, as its bytes arrive. */
#pragma once

#include "hutch/api/call.h"

/* Answers the call, now or later. If `request` has no path, each file's name is its path. */
void e2b_receive_form(struct api_call *call, const json_t *request);
