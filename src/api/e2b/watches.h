/* The routes of filesystem.Filesystem that watch a directory. */
#pragma once

#include "hutch/api/call.h"

extern const struct api_route e2b_watch_routes[];
