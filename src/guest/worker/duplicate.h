/* Duplicates a file of any kind or a whole tree, all or nothing: it is built under a temporary name
 * and then renamed. Symlinks are copied as they are. */
#pragma once

#include "hutch/base/error.h"

enum duplicate_flag {
    DUPLICATE_OVERWRITE = 1 << 0, /* Replaces what a rename would. */
    /* Keeps times, set-id bits and, where the user may give them, owners, as a move should. */
    DUPLICATE_EXACT = 1 << 1,
};

/* The paths are resolved ones, and the directory that holds `to` exists. */
int duplicate_tree(const char *from, const char *to, unsigned flags, struct error *err);
