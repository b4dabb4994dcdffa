/* Directories made on the way to a path, which go again unless the whole call succeeds. */
#pragma once

#include "hutch/base/error.h"

#include <stddef.h>

struct parents {
    char *deepest; /* The last one made, or NULL. */
    size_t count;
};

/* Makes `directory` and all that is missing above it. The paths are resolved ones. */
int parents_make(struct parents *parents, const char *directory, struct error *err);
/* The same for the directory that holds `path`. */
int parents_make_above(struct parents *parents, const char *path, struct error *err);

void parents_keep(struct parents *parents);
/* Removes those that were made and not kept, as far as they are empty. */
void parents_undo(struct parents *parents);

#define auto_parents __attribute__((cleanup(parents_undo)))
