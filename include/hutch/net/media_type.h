/* What a browser is told that a file is. */
#pragma once

/* By the name's extension. One that is not known gives application/octet-stream. */
const char *media_type_of(const char *name);
