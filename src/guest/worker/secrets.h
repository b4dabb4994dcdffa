/* Finds what looks like a credential in text. It tells where and of what kind, never the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct secret_visitor {
    void (*visit)(void *context, const char *kind, size_t line);
    void *context;
};

/* Without `is_code`, only the forms that no sample data would have are looked for. Gives a negative
 * number if the text could not be searched to its end. */
int secrets_find(const char *text, size_t size, bool is_code, struct secret_visitor visitor);
