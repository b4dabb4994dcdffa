#include "delete.h"

#include "failure.h"
#include "operations.h"
#include "protected.h"
#include "walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int unlink_item(void *context, const struct walk_item *item, struct error *err)
{
    (void)context;
    int flags = S_ISDIR(item->status.st_mode) ? AT_REMOVEDIR : 0;
    if (unlinkat(item->dir_fd, item->name, flags) < 0 && errno != ENOENT)
        return failure_describe(err, -errno, "delete", item->path);
    return WALK_NEXT;
}

static int on_item(void *context, const struct walk_item *item, struct error *err)
{
    const unsigned *flags = context;
    if (!S_ISDIR(item->status.st_mode))
        return unlink_item(context, item, err);
    /* An empty directory goes even if it cannot be read, and a mount point is refused before
     * anything in it is lost. */
    if (unlinkat(item->dir_fd, item->name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return WALK_NEXT;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return failure_describe(err, -errno, "delete", item->path);
    if (*flags & DELETE_OWN && fchmodat(item->dir_fd, item->name, S_IRWXU, 0) < 0)
        return failure_describe(err, -errno, "delete", item->path);
    return WALK_DESCEND;
}

int delete_tree(const char *path, unsigned flags, struct error *err)
{
    const struct walk_options options = {
        .on_item = on_item,
        .on_leave = unlink_item,
        .finish_anyway = flags & DELETE_FINISH,
    };
    return walk_tree(path, &options, &flags, err);
}

int operation_delete(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    bool recursive = wire_get_u32(&request->fields);
    auto_path struct path path = {0};
    int rc = protected_resolve(request, text, PATH_KEEP_LAST, &path, err);
    if (rc < 0)
        return rc;
    if (strcmp(path.real, "/") == 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "cannot delete the root directory");
    if (remove(path.real) == 0)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return failure_describe(err, -errno, "delete", path.real);
    if (!recursive)
        return error_hint(err, failure_describe(err, -ENOTEMPTY, "delete", path.real),
                          "Add recursive=true to delete it with all that it holds.");
    return delete_tree(path.real, 0, err);
}
