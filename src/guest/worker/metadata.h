/* A caller's own notes on a file, which are its extended attributes under WORKER_METADATA_PREFIX.
 * On the wire they are a series of (string key, bytes value). */
#pragma once

#include "hutch/wire/message.h"

/* Follows a symlink. What cannot be read, or is past the limit, is left out. */
void metadata_put(struct buffer *out, const char *path);

/* `path` is for the message. */
int metadata_set(int fd, struct wire_reader *series, const char *path, struct error *err);

/* As far as the new place can hold it. */
void metadata_copy(int from_fd, int to_fd);
