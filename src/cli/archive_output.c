#include "archive_output.h"

#include "options.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A file with no name is gone however the command ends. */
static int open_file(struct archive_output *output, const char *path, struct error *err)
{
    struct stat old;
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return error_hint(err, error_refuse(err, ERROR_CONFLICT, "%s is not a regular file", path),
                          "Name a file, or give - and redirect the output.");
    auto_free char *directory = memory_format("%.*s.", (int)(basename(path) - path), path);
    output->dir_fd = fd_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
    if (output->dir_fd < 0)
        return error_set(err, output->dir_fd, "open the directory of %s", path);
    id_make(output->whole_name, ".hutch");
    output->fd = output->unnamed_fd = fd_open(output->dir_fd, ".", O_WRONLY | O_TMPFILE, 0600);
    if (output->fd != -EOPNOTSUPP)
        return output->fd < 0 ? error_set(err, output->fd, "make %s", path) : 0;
    /* Under the final name it would take on the owner and mode of the file that it replaces. */
    int rc = landing_begin(&output->landing, output->dir_fd, output->whole_name, "600", err);
    output->fd = output->landing.fd;
    return rc < 0 ? error_wrap(err, rc, "%s", path) : 0;
}

int archive_output_open(struct archive_output *output, const char *path, struct error *err)
{
    output->path = path;
    if (strcmp(path, "-") != 0)
        return open_file(output, path, err);
    output->fd = STDOUT_FILENO;
    return isatty(output->fd) ? usage_refuse(err, "an archive is not written to a terminal") : 0;
}

int archive_output_finish(struct archive_output *output, struct error *err)
{
    if (output->dir_fd < 0)
        return 0;
    auto_free char *unnamed = memory_format("/proc/self/fd/%d", output->unnamed_fd);
    if (fsync(output->fd) < 0 ||
        (output->unnamed_fd >= 0 &&
         linkat(AT_FDCWD, unnamed, output->dir_fd, output->whole_name, AT_SYMLINK_FOLLOW) < 0))
        return error_set(err, -errno, "write %s", output->path);
    int rc = landing_finish(&output->landing, err);
    if (rc < 0)
        return error_wrap(err, rc, "%s", output->path);
    if (renameat(output->dir_fd, output->whole_name, output->dir_fd, basename(output->path)) < 0 ||
        fsync(output->dir_fd) < 0)
        return error_set(err, -errno, "replace %s", output->path);
    return 0;
}

void archive_output_close(struct archive_output *output)
{
    landing_abandon(&output->landing);
    if (output->whole_name[0])
        (void)unlinkat(output->dir_fd, output->whole_name, 0);
    fd_close(&output->unnamed_fd);
    fd_close(&output->dir_fd);
}
