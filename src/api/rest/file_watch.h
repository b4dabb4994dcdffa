/* The route that streams a directory's changes. */
#pragma once

#include "hutch/api/call.h"

void rest_file_watch(struct api_call *call);
