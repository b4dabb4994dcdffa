/* A tar of what a walk finds, made in memory for an upload. The caller bounds its size. */
#pragma once

#include "walk.h"

#include "hutch/base/buffer.h"

#include <sys/types.h>

struct memory_tar {
    struct archive *archive;
    const char *subject; /* For errors, like "the skill". */
};

/* The tar is appended to `bytes`. It must be closed even if this fails. */
int memory_tar_open(struct memory_tar *tar, const char *subject, struct buffer *bytes,
                    struct error *err);
/* The item is a file, a directory or a symlink. */
int memory_tar_add(struct memory_tar *tar, const struct walk_item *item, mode_t permissions,
                   time_t modified_at_s, const struct buffer *content, struct error *err);
/* Takes the result so far, and returns it, or the failure to finish a tar that was good. */
int memory_tar_close(struct memory_tar *tar, int rc, struct error *err);
