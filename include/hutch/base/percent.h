/* Percent-encoding, as in URLs. */
#pragma once

#include "hutch/base/buffer.h"

#include <stdbool.h>

/* Appends the text with all but letters, digits and "-._~" encoded. */
void percent_encode(struct buffer *out, const char *text);
/* Decodes in place, with "+" as a space. False for a broken escape, and for that of NUL. */
bool percent_decode(char *text);
