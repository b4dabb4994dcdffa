/* Describes a file to the loop, as hutch/wire/worker.h lays an entry out. */
#pragma once

#include "request.h"
#include "walk.h"

void entry_put(struct request *request, const struct walk_item *item);

/* For a resolved path. A symlink is described itself. */
int entry_put_path(struct request *request, const char *path, struct error *err);
