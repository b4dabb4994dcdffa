/* Making local files whose names and contents a session chose. Each call takes one name in an open
 * directory, refuses a name that leads anywhere else, and follows no symlink. A file appears whole
 * or not at all. Messages leave it to the caller to say which file is meant. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/base/id.h"

#include <sys/stat.h>

/* One file on its way. There is one at a time, and it starts as {.fd = -1}. */
struct landing {
    int fd;
    int dir_fd;
    const char *name;
    char temporary[ID_SIZE]; /* Empty unless it exists. */
};

/* Makes the directory if it is missing, and opens it. */
int landing_directory(int dir_fd, const char *name, struct error *err);

int landing_symlink(int dir_fd, const char *name, const char *target, struct error *err);

/* `mode` is as the API writes it, or "". A file that is replaced keeps its owner and permissions,
 * and takes only the executable bit from it. */
int landing_begin(struct landing *landing, int dir_fd, const char *name, const char *mode,
                  struct error *err);
int landing_write(struct landing *landing, const char *data, size_t size, struct error *err);
int landing_finish(struct landing *landing, struct error *err);

/* Removes a file that was not finished. A signal that ends us does that too. */
void landing_abandon(struct landing *landing);

#define auto_landing __attribute__((cleanup(landing_abandon)))
