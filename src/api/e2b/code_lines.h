/* The lines of the code interpreter's reply. Each function appends, and is safe on the thread
 * pool. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

#include <jansson.h>

/* `channel` is "stdout" or "stderr". */
void code_lines_text(struct buffer *lines, const char *channel, const char *text, size_t size);

/* `bundles` has the JSON of one display on each line. */
void code_lines_displays(struct buffer *lines, const struct buffer *bundles);

/* All that ends the reply, from a cell's result or else from why there is none. */
void code_lines_ending(struct buffer *lines, const json_t *result, const struct error *err);
