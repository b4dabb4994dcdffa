/* Random names. An id is safe to use as a file name, in a URL and in a header. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { ID_SIZE = 32, ID_RANDOM_BYTES = 10 };

/* Writes 2 * size digits and a NUL. */
void id_hex(char *text, const void *bytes, size_t size);
void id_random_hex(char *text, size_t random_bytes);

/* "PREFIX_" and random hex digits. The prefix is at most 8 letters. */
void id_make(char id[ID_SIZE], const char *prefix);

/* Whether id_make() could have made this with that prefix. */
bool id_matches(const char *text, const char *prefix);
