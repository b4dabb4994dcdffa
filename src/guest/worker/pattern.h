/* Globs over relative paths. "*", "?" and "[...]" stay within one name, and match a leading dot
 * too. A part that is just "**" stands for any number of names, and "{a,b}" for either choice. */
#pragma once

#include "hutch/base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { PATTERN_MAX_CHOICES = 64, PATTERN_MAX_PARTS = 63 };

/* The globs without braces that one glob stands for. */
struct pattern {
    char *choices[PATTERN_MAX_CHOICES];
    size_t count;
};

int pattern_parse(const char *glob, struct pattern *pattern, struct error *err);
/* As in .gitignore, a glob with no slash is for the name alone, at whatever depth. */
int pattern_parse_filter(const char *glob, struct pattern *pattern, struct error *err);
void pattern_free(struct pattern *pattern);

#define auto_pattern __attribute__((cleanup(pattern_free)))

enum pattern_outcome {
    PATTERN_MATCHES = 1 << 0,
    PATTERN_GOES_ON = 1 << 1, /* Something beneath this path could match. */
};

/* Both return pattern_outcome flags: for one of a pattern's choices, and for any of them. */
unsigned pattern_match_choice(const char *choice, const char *relative);
unsigned pattern_match(const struct pattern *pattern, const char *relative);

/* The length of the leading directories that hold no wildcard, with their last slash. */
size_t pattern_fixed_length(const char *choice);
