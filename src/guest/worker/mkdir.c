/* Making directories: for a caller, and as a new session's workdir. */
#include "../account.h"
#include "entry.h"
#include "failure.h"
#include "operations.h"
#include "parents.h"
#include "protected.h"

#include <errno.h>
#include <unistd.h>

int operation_mkdir(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    bool must_be_new = wire_get_u32(&request->fields);
    auto_path struct path path = {0};
    auto_parents struct parents made = {0};
    if (protected_resolve(request, text, PATH_FOLLOW_LAST, &path, err) < 0 ||
        parents_make(&made, path.real, err) < 0)
        return -EINVAL;
    if (must_be_new && !made.count)
        return error_refuse(err, ERROR_NAME_IN_USE, "the directory %s exists already", path.real);
    parents_keep(&made);
    return entry_put_path(request, &path, err);
}

int operation_prepare(struct request *request, struct error *err)
{
    struct account account;
    auto_path struct path path = {0};
    auto_parents struct parents made = {0};
    if (account_find(wire_get_string(&request->fields), &account, err) < 0)
        return -EINVAL;
    if (path_resolve(request, request->workdir, PATH_FOLLOW_LAST, &path, err) < 0 ||
        parents_make(&made, path.real, err) < 0) {
        /* The fault is in the request that named this workdir. */
        if (err->code != ERROR_DISK_FULL && err->code != ERROR_INTERNAL)
            err->code = ERROR_INVALID_ARGUMENT;
        return error_wrap(err, -EINVAL, "workdir");
    }
    if (made.count && chown(path.real, account.uid, account.gid) < 0)
        return failure_describe(err, -errno, "hand over", path.real);
    parents_keep(&made);
    return 0;
}
