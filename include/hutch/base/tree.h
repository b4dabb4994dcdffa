/* Trees of files. */
#pragma once

/* Removes a file, or a directory of any depth with all that is in it. It follows no symlink and
 * holds three descriptors at most. Nothing else may be writing there. A missing one is no error. */
int tree_remove(int dir_fd, const char *path);
