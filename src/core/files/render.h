/* FILES_RENDER: its fields for the worker, and the worker's result. */
#pragma once

#include "hutch/wire/worker.h"

#include <jansson.h>

/* The pictures, and the framing of their pieces. */
enum { RENDER_MAX_RESULT_BYTES = WORKER_MAX_RENDERED_BYTES + 64 * 1024 };

void render_put_fields(struct buffer *message, const json_t *request);

/* {pages: [{number, png}], total_pages}, as the functions of result.h give theirs. */
json_t *render_convert(struct wire_reader *result);
