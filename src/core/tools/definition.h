/* What a request says of a tool. Its settings are all of it but the code and the tests. */
#pragma once

#include "hutch/core/tool.h"

enum tool_language { TOOL_PYTHON, TOOL_JAVASCRIPT };

enum tool_language definition_language(const json_t *settings);

/* What the table cannot say, but for the sizes. */
int definition_check(const char *name, const json_t *request, struct error *err);

/* With the defaults filled in. */
json_t *definition_settings(const json_t *request);

/* What a test case wants run() to return, which may be JSON's null; or NULL if it does not say. */
json_t *definition_expected(const json_t *test);
