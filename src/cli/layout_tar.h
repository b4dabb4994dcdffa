/* A directory that is an OCI layout, as a tar that is made while it is read. */
#pragma once

#include "hutch/base/error.h"

#include <sys/types.h>

struct layout_tar;

/* NULL on failure. `path` must outlive it. */
struct layout_tar *layout_tar_open(const char *path, struct error *err);

/* Like read(). The context is a struct layout_tar. */
ssize_t layout_tar_read(void *context, char *space, size_t size, struct error *err);

/* Writes the whole of a layout to a descriptor. */
int layout_tar_write(const char *path, int fd, struct error *err);

void layout_tar_free(struct layout_tar *tar);
