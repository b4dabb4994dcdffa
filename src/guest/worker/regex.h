/* A caller's regular expression, by PCRE2, with bounds on the work that one line can take. */
#pragma once

#include "hutch/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct regex;

int regex_compile(const char *pattern, struct regex **regex, struct error *err);
/* As near to JavaScript's as PCRE2 gets: \d and \w are ASCII, and $ is only the very end. */
int regex_compile_ecma(const char *pattern, struct regex **regex, struct error *err);
void regex_free(struct regex *regex);

/* Returns 1 and the offset of the first match, or 0. It gives -ETIME once clock_monotonic_us()
 * passes the deadline, and -E2BIG for too much backtracking. The line need not be valid UTF-8. */
int regex_find(struct regex *regex, const char *line, size_t size, uint64_t deadline_us,
               size_t *offset);
