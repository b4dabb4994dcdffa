/* Reading a backup, which may be any bytes at all. Only regular files, hard links and images' trees
 * with the names that a backup has are made, and nothing else of an entry's header is used. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

struct unpack_source {
    int fd;
    const char *name; /* For messages. */
    int cancel_fd;    /* Reading fails once this is readable. */
};

/* Fills a directory that has a backup's subdirectories and no file, and gives the manifest's
 * files, which all match. After a failure the caller removes what is there. */
int unpack_all(struct unpack_source source, int dir_fd, json_t **files, struct error *err);
