/* Describes a file to the loop, as hutch/wire/worker.h lays an entry out. */
#pragma once

#include "path.h"
#include "walk.h"

/* For an item at or beneath `root`. */
void entry_put(const struct request *request, const struct path *root, const struct walk_item *item,
               struct buffer *out);

/* Adds to the request's result. A symlink is described itself. */
int entry_put_path(struct request *request, const struct path *path, struct error *err);
