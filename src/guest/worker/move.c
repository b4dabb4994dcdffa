/* Moving and copying. In both, `to` is the new path itself and never a directory to go into. */
#include "content.h"
#include "delete.h"
#include "duplicate.h"
#include "entry.h"
#include "failure.h"
#include "operations.h"
#include "protected.h"
#include "replace.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct ends {
    const char *verb;
    struct path from;
    struct path to;
    bool to_names_directory;
    bool overwrite;
    struct parents parents;
};

static void free_ends(struct ends *ends)
{
    parents_undo(&ends->parents);
    path_free(&ends->from);
    path_free(&ends->to);
}

#define auto_ends __attribute__((cleanup(free_ends)))

static int read_ends(struct request *request, enum path_last last, struct ends *ends,
                     struct error *err)
{
    const char *from = wire_get_string(&request->fields);
    const char *to = wire_get_string(&request->fields);
    ends->to_names_directory = path_names_directory(to);
    ends->overwrite = wire_get_u32(&request->fields);
    int rc = path_resolve(request, from, last, &ends->from, err);
    return rc < 0 ? rc : path_resolve(request, to, last, &ends->to, err);
}

static int check_same_kind(mode_t from, mode_t to, const char *path, struct error *err)
{
    if (S_ISDIR(from) == S_ISDIR(to))
        return 0;
    return failure_wrong_type(err, ERROR_CONFLICT, "overwrite", path, to, from);
}

/* The checks that follow that of the protected paths. Then it makes the parents of `to`. */
static int prepare(struct ends *ends, struct error *err)
{
    static const char hint[] = "`to` is the whole new path, with the name at its end.";
    const char *from = ends->from.real;
    const char *to = ends->to.real;
    struct stat source;
    struct stat target;
    if (lstat(from, &source) < 0)
        return failure_describe(err, -errno, ends->verb, from);
    if (path_within(to, from))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "cannot %s %s onto or into itself",
                            ends->verb, from);
    bool exists = lstat(to, &target) == 0;
    if (!exists && ends->to_names_directory && !S_ISDIR(source.st_mode))
        return error_hint(err,
                          error_refuse(err, ERROR_INVALID_ARGUMENT,
                                       "cannot %s a file to %s/: it names a directory", ends->verb,
                                       to),
                          "%s", hint);
    if (!exists)
        return parents_make_above(&ends->parents, to, err);
    if (check_same_kind(source.st_mode, target.st_mode, to, err) < 0)
        return error_hint(err, -EINVAL, "%s", hint);
    if (!ends->overwrite)
        return error_hint(err, error_refuse(err, ERROR_CONFLICT, "%s exists already", to),
                          "%s Add \"overwrite\": true to write over it.", hint);
    return 0;
}

/* A rename cannot leave its mount. The source goes only once its duplicate is whole. */
static int move_across(const struct ends *ends, struct error *err)
{
    int rc = path_check_removable(ends->from.real);
    if (rc < 0)
        return failure_describe(err, rc, "move", ends->from.real);
    unsigned flags = DUPLICATE_EXACT | (ends->overwrite ? DUPLICATE_OVERWRITE : 0);
    rc = duplicate_tree(ends->from.real, ends->to.real, flags, err);
    if (rc < 0)
        return rc;
    rc = delete_tree(ends->from.real, DELETE_FINISH, err);
    return rc < 0 ? error_wrap(err, rc, "%s is complete, but its source stays", ends->to.real) : 0;
}

static int move(const struct ends *ends, struct error *err)
{
    unsigned how = ends->overwrite ? 0 : RENAME_NOREPLACE;
    if (renameat2(AT_FDCWD, ends->from.real, AT_FDCWD, ends->to.real, how) == 0)
        return 0;
    int rc = -errno;
    if (rc == -EXDEV)
        return move_across(ends, err);
    auto_free char *both = memory_format("%s to %s", ends->from.real, ends->to.real);
    (void)failure_describe(err, rc, "move", both);
    if (rc == -ENOTEMPTY)
        return error_hint(err, rc, "A move replaces only an empty directory. Delete it first.");
    return rc;
}

int operation_move(struct request *request, struct error *err)
{
    auto_ends struct ends ends = {.verb = "move"};
    auto_protected struct protected_set set = protected_begin(request);
    if (read_ends(request, PATH_KEEP_LAST, &ends, err) < 0)
        return -EINVAL;
    if (request->detailed && strcmp(ends.from.real, ends.to.real) == 0)
        return entry_put_path(request, &ends.to, err);
    if (protected_add_move(&set, &ends.from, &ends.to, err) < 0 ||
        protected_verdict(&set, err) < 0 || prepare(&ends, err) < 0 || move(&ends, err) < 0)
        return -EINVAL;
    parents_keep(&ends.parents);
    return entry_put_path(request, &ends.to, err);
}

static int copy_file(const struct walk_item *item, const char *to, uint32_t mode, struct error *err)
{
    struct stat status;
    auto_replacement struct replacement file = {.fd = -1};
    auto_close int fd = content_open(item->dir_fd, item->name, item->path, &status, err);
    if (fd < 0 || replace_begin(&file, to, mode, err) < 0)
        return -EINVAL;
    int rc = content_copy(fd, &status, file.fd);
    return rc < 0 ? failure_describe(err, rc, "write", to) : replace_commit(&file, err);
}

/* Descends only where both sides have a directory, so anything new arrives whole. A symlink that
 * is in the way is replaced: following it would lead past the check of the protected paths. */
static int on_copied(void *context, const struct walk_item *item, struct error *err)
{
    const struct ends *ends = context;
    auto_free char *to = path_join(ends->to.real, item->relative);
    mode_t mode = item->status.st_mode;
    struct stat target;
    bool exists = lstat(to, &target) == 0;
    if (exists && check_same_kind(mode, target.st_mode, to, err) < 0)
        return -EINVAL;
    if (exists && S_ISDIR(mode))
        return WALK_DESCEND;
    bool as_file =
        item->depth ? S_ISREG(mode) && (!exists || S_ISREG(target.st_mode)) : !S_ISDIR(mode);
    int rc = as_file ? copy_file(item, to, exists ? WORKER_NO_MODE : mode & ACCESSPERMS, err)
                     : duplicate_tree(item->path, to, exists ? DUPLICATE_OVERWRITE : 0, err);
    return rc < 0 ? rc : WALK_NEXT;
}

int operation_copy(struct request *request, struct error *err)
{
    auto_ends struct ends ends = {.verb = "copy"};
    auto_protected struct protected_set set = protected_begin(request);
    const struct walk_options options = {.on_item = on_copied};
    if (read_ends(request, PATH_FOLLOW_LAST, &ends, err) < 0 ||
        protected_add_tree(&set, ends.from.real, &ends.to, err) < 0 ||
        protected_verdict(&set, err) < 0 || prepare(&ends, err) < 0 ||
        walk_tree(ends.from.real, &options, &ends, err) < 0)
        return -EINVAL;
    parents_keep(&ends.parents);
    return entry_put_path(request, &ends.to, err);
}
