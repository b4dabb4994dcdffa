/* Writes a file all or nothing: the new bytes go to a temporary file beside it, which takes its
 * place in one step. */
#pragma once

#include "parents.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Starts as {.fd = -1}. */
struct replacement {
    int fd; /* For the new bytes. */
    const char *target;
    char *temporary; /* NULL while the file has no name. */
    uint32_t mode;
    bool exists;
    /* These two may be set before the commit. */
    bool announces;     /* A watch is to see a new file created, given its mode, and modified. */
    bool changes_owner; /* A file that exists goes to its writer. */
    struct stat old;
    struct parents parents;
};

/* Fails now for all that can be known now. `target` is a resolved path, and is borrowed. With
 * WORKER_NO_MODE a file keeps its mode, and a new one gets the usual. */
int replace_begin(struct replacement *replacement, const char *target, uint32_t mode,
                  struct error *err);

/* The file gets the owner and mode in `status`, as if it replaced that one. */
void replace_inherit(struct replacement *replacement, const struct stat *status);

int replace_commit(struct replacement *replacement, struct error *err);

/* Unless it was committed, leaves everything as it was before. */
void replace_end(struct replacement *replacement);

#define auto_replacement __attribute__((cleanup(replace_end)))

/* All the steps, for bytes that are at hand. */
int replace_whole(const char *path, uint32_t mode, const char *data, size_t size,
                  struct error *err);

/* An unused path in the same directory as `path`. */
char *replace_temporary_path(const char *path);
/* Whether replace_temporary_path() could have given this absolute path. */
bool replace_is_temporary(const char *path);
