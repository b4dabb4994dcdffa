#include "images.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/tree.h"
#include "hutch/wire/launch.h"
#include "hutch/wire/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_of(const char *id)
{
    return memory_format(STATE_IMAGES "/%s", id);
}

int images_open(const char *image, struct error *err)
{
    auto_free char *path = path_of(image);
    int fd = fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (fd == -ENOENT)
        return error_hint(
            err, error_refuse(err, ERROR_CONFLICT, "the files of the session's image are missing"),
            "Import the image again.");
    return fd < 0 ? error_set(err, fd, "open the session's image") : fd;
}

int images_open_draft(const char *session_id, struct error *err)
{
    auto_free char *path = path_of(session_id);
    int fd = mkdir(path, 0700) < 0 && errno != EEXIST
                 ? -errno
                 : fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    return fd < 0 ? error_set(err, fd, "make a directory to unpack the image in") : fd;
}

int images_keep(const char *session_id, const char *image, struct error *err)
{
    auto_free char *from = memory_format(STATE_IMAGES "/%s/" VIEW_DRAFT_TREE, session_id);
    auto_free char *to = path_of(image);
    auto_close int fd = fd_open_beneath(AT_FDCWD, from, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0 ? errno != EEXIST
                                                                                 : syncfs(fd) < 0))
        return error_set(err, fd < 0 ? fd : -errno, "store the image");
    return 0;
}

/* A tree loses its name first, which tells a backup that it may have read only a part. No row has
 * the new name, so what a crash leaves of it is swept. */
int images_remove(const char *id, struct error *err)
{
    char unused_id[ID_SIZE];
    id_make(unused_id, IMAGE_ID_PREFIX);
    auto_free char *path = path_of(id);
    auto_free char *doomed = path_of(unused_id);
    int rc = tree_remove(AT_FDCWD, rename(path, doomed) == 0 ? doomed : path);
    return rc < 0 ? error_set(err, rc, "delete %s", path) : 0;
}
