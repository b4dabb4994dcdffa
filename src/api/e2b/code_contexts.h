/* The code interpreter's contexts. An id is the name of a context of the core, and each language's
 * default one has that language's name. */
#pragma once

#include "hutch/core/session.h"

/* Our name for one of E2B's. With NULL it is Python. */
int e2b_choose_language(const char *given, const char **language, struct error *err);

int e2b_find_context(const struct session *session, const char *id, bool *is_python,
                     struct error *err);
