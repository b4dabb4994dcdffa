/* Paths as text, the same for ours and a session's. Nothing here looks at a file. */
#pragma once

#include <stdbool.h>

/* `name` in `directory`, where "" is the current one. */
char *path_join(const char *directory, const char *name);

/* The name that a copy gets inside a directory. It is "." for "/" and for a path that ends in "."
 * or "..", whose contents go straight into that directory. */
char *path_name(const char *path);

/* All but the last part. */
char *path_parent(const char *path);

/* Whether it is empty or ends in a slash. */
bool path_names_directory(const char *path);

/* Whether any part is "..". */
bool path_climbs(const char *path);
