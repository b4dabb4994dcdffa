/* From a caller's path to the place that it leads to, which need not exist yet. The worker has no
 * rights that the session lacks, so a race with the session's own processes gains them nothing. */
#pragma once

#include "request.h"

enum { PATH_MAX_LINKS = 40 };

enum path_last { PATH_FOLLOW_LAST, PATH_KEEP_LAST };

/* All its strings are absolute, with no ".", ".." or spare slash. */
struct path {
    char *real;
    /* What the same place was called before each symlink on the way was followed. */
    char *aliases[PATH_MAX_LINKS];
    size_t alias_count;
    bool climbs; /* It was given with "..", so an alias may name another place. */
};

/* Puts the workdir before a relative path, and the home in the place of a leading "~". In a volume,
 * every path that does not begin with the workdir is relative. */
char *path_absolute(const struct request *request, const char *text);

int path_resolve(const struct request *request, const char *text, enum path_last last,
                 struct path *path, struct error *err);
/* For a call that leaves symlinks to the kernel, which follows none in a volume. */
int path_to_open(const struct request *request, const char *text, char **path, struct error *err);
void path_free(struct path *path);

#define auto_path __attribute__((cleanup(path_free)))

/* The place as the caller named it, with its symlinks not followed. */
const char *path_as_named(const struct path *path);

/* Whether the text can only name a directory, as "a/" and "a/." do. */
bool path_names_directory(const char *text);

/* What follows `directory` in `path`: "" if they are equal, and NULL if it lies elsewhere. */
const char *path_within(const char *path, const char *directory);

/* Either part may be "". */
char *path_join(const char *directory, const char *relative);
char *path_parent(const char *path);

/* Whether the directory that holds `path` lets the user remove or replace it. */
int path_check_removable(const char *path);
