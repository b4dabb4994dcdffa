/* Tells a caller whose text is not in a document what the document has in its place. */
#pragma once

#include "document.h"

/* Fails with ERROR_NO_MATCH: `what`, and then the lines that are most like `wanted`. */
int nearest_refuse(const struct document *document, const char *wanted, const char *what,
                   struct error *err);
