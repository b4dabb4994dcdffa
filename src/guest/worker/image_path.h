/* Paths in the tree that is being made, which is the working directory. A symlink in it means what
 * it will mean in a session, so none leads out. Nothing else writes there, so a path that has been
 * resolved stays free of symlinks until something is removed. */
#pragma once

#include "image_budget.h"

/* An entry's name with no "." or ".." and no slash to spare: "" for the top. NULL if it climbs out.
 */
char *image_path_clean(const char *name);

/* Follows every symlink, and gives "." or "./a/b". What is missing stays as it is written. */
int image_path_resolve(const char *path, char **real);

/* Makes the directories that a resolved path lacks, as root's. Returns how many. */
int image_path_make(const char *real, struct image_budget *budget, struct error *err);

/* Describes a failed call on a path that the image chose. Returns `rc`. */
int image_path_fail(struct error *err, int rc, const char *path);
