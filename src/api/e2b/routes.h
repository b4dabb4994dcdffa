/* The parts of the front. Each has its routes, its own kind of caller and its own form of error. */
#pragma once

#include "hutch/api/api.h"

extern const struct api_front e2b_control_front;
extern const struct api_front e2b_process_front;
extern const struct api_front e2b_health_front;
extern const struct api_front e2b_filesystem_front;
extern const struct api_front e2b_files_front;
extern const struct api_front e2b_code_front;
extern const struct api_front e2b_context_front;
