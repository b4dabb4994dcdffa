#include "hutch/base/tree.h"

#include "hutch/base/fd.h"
#include "hutch/base/id.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Gives -ENOTEMPTY for a directory that has something in it. */
static int remove_one(int dir_fd, const char *name)
{
    if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT ||
        (errno == EISDIR && unlinkat(dir_fd, name, AT_REMOVEDIR) == 0))
        return 0;
    return -errno;
}

/* Directories move up to the top instead of being entered, so that depth costs nothing. */
static int dissolve(int top_fd, const char *name)
{
    auto_closedir DIR *dir = fd_open_dir(top_fd, name);
    int rc = dir ? 0 : -errno;
    for (struct dirent *entry; rc == 0 && dir && (entry = fd_next_entry(dir));) {
        rc = remove_one(dirfd(dir), entry->d_name);
        if (rc != -ENOTEMPTY)
            continue;
        char moved[ID_SIZE];
        id_make(moved, "gone");
        rc = renameat(dirfd(dir), entry->d_name, top_fd, moved) < 0 ? -errno : 0;
    }
    return rc < 0 ? rc : remove_one(top_fd, name);
}

int tree_remove(int dir_fd, const char *path)
{
    int rc = 0;
    while ((rc = remove_one(dir_fd, path)) == -ENOTEMPTY) {
        auto_closedir DIR *top = fd_open_dir(dir_fd, path);
        if (!top)
            return -errno;
        for (struct dirent *entry; (entry = fd_next_entry(top));) {
            rc = remove_one(dirfd(top), entry->d_name);
            if (rc == -ENOTEMPTY)
                rc = dissolve(dirfd(top), entry->d_name);
            if (rc < 0)
                return rc;
        }
    }
    return rc;
}
