/* Deleting files and trees. */
#pragma once

#include "hutch/base/error.h"

enum delete_flag {
    DELETE_FINISH = 1 << 0, /* Goes on after the request is cancelled. */
    DELETE_OWN = 1 << 1,    /* The worker made this tree, and may open up its directories. */
};

/* Follows no symlink, and stops at the first thing that it may not delete. */
int delete_tree(const char *path, unsigned flags, struct error *err);
