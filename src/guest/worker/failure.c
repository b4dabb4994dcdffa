#include "failure.h"

#include "path.h"

#include "hutch/base/memory.h"
#include "hutch/wire/launch.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const char disk_hint[] = "Delete some files, or use a session with a larger limits.disk_mb.";
static const char read_only_hint[] = "That place is read-only. Use the workdir, the home or /tmp.";

static const struct {
    int number;
    enum error_code code;
    const char *hint;
} causes[] = {
    {ENOENT, ERROR_NOT_FOUND},
    {ENOTDIR, ERROR_NOT_FOUND},
    {ESRCH, ERROR_NOT_FOUND},
    {EACCES, ERROR_FORBIDDEN},
    {EPERM, ERROR_FORBIDDEN},
    {EROFS, ERROR_FORBIDDEN, read_only_hint},
    {EEXIST, ERROR_CONFLICT},
    {ENOTEMPTY, ERROR_CONFLICT},
    {EISDIR, ERROR_CONFLICT},
    {EBUSY, ERROR_CONFLICT, "A mount point cannot be replaced, moved or deleted."},
    {ETXTBSY, ERROR_CONFLICT},
    {EMLINK, ERROR_CONFLICT},
    {ESTALE, ERROR_CONFLICT, "Something moved it during the call. Try again."},
    {EAGAIN, ERROR_CONFLICT},
    {EINVAL, ERROR_INVALID_ARGUMENT},
    {ELOOP, ERROR_INVALID_ARGUMENT},
    {ENAMETOOLONG, ERROR_INVALID_ARGUMENT, "A name has at most 255 bytes, and a path 4095."},
    {EFBIG, ERROR_TOO_LARGE},
    {ENOSPC, ERROR_DISK_FULL, disk_hint},
    {EDQUOT, ERROR_DISK_FULL, disk_hint},
};

static const struct {
    mode_t type;
    const char *name;
} types[] = {
    {S_IFREG, "a regular file"}, {S_IFDIR, "a directory"}, {S_IFLNK, "a symlink"},
    {S_IFIFO, "a FIFO"},         {S_IFSOCK, "a socket"},   {S_IFCHR, "a device"},
    {S_IFBLK, "a device"},
};

int failure_describe(struct error *err, int rc, const char *verb, const char *path)
{
    (void)error_set(err, rc, "cannot %s %s", verb, path);
    if (rc == -ENOSPC && path_within(path, VIEW_VOLUME_PATH)) {
        err->code = ERROR_DISK_FULL;
        return error_hint(
            err, rc,
            "The volume is full. Delete some of its files, or use one with a larger size_mb.");
    }
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].number != -rc)
            continue;
        err->code = causes[i].code;
        if (causes[i].hint)
            return error_hint(err, rc, "%s", causes[i].hint);
    }
    if (err->code == ERROR_FORBIDDEN && geteuid() != 0)
        return error_hint(err, rc, "The call has its user's rights; user=root has more.");
    return rc;
}

static const char *type_name(mode_t mode)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].type == (mode & S_IFMT))
            return types[i].name;
    return "a kernel object";
}

int failure_wrong_type(struct error *err, enum error_code code, const char *verb, const char *path,
                       mode_t found, mode_t wanted)
{
    return error_refuse(err, code, "cannot %s %s: it is %s, not %s", verb, path, type_name(found),
                        type_name(wanted));
}
