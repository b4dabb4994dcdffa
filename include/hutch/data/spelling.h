/* Guessing which known name somebody meant. */
#pragma once

#include <stddef.h>

/* How unlike `known` the word `given` is: 0 for the same but for case. Only the order of the
 * results has a meaning. Any length of `given` is cheap. */
size_t spelling_distance(const char *given, const char *known);
