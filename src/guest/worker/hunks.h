/* Finds the places of one file's hunks, and applies them. */
#pragma once

#include "diff.h"

/* Replaces the bytes of a text file. After a failure they are only to be freed. */
int hunks_apply(const struct diff_file *file, const char *path, struct buffer *bytes,
                struct error *err);
