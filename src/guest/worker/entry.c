#include "entry.h"

#include "../account.h"
#include "failure.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { KEPT_OWNERS = 16 };

/* Each look-up reads /etc/passwd, and a listing asks for the same few owners over and over. */
static const char *owner_name(uid_t uid)
{
    static struct {
        uid_t uid;
        char name[ACCOUNT_NAME_SIZE];
    } owners[KEPT_OWNERS];
    size_t slot = uid % KEPT_OWNERS;
    if (owners[slot].uid != uid || !owners[slot].name[0]) {
        owners[slot].uid = uid;
        account_name(uid, owners[slot].name);
    }
    return owners[slot].name;
}

static int64_t modified_ms(const struct stat *status)
{
    int64_t ms = 0;
    if (__builtin_mul_overflow(status->st_mtim.tv_sec, 1000, &ms) ||
        __builtin_add_overflow(ms, status->st_mtim.tv_nsec / 1000000, &ms))
        return status->st_mtim.tv_sec < 0 ? INT64_MIN : INT64_MAX;
    return ms;
}

void entry_put(struct request *request, const struct walk_item *item)
{
    char target[PATH_MAX];
    ssize_t length = 0;
    if (S_ISLNK(item->status.st_mode))
        length = readlinkat(item->dir_fd, item->name, target, sizeof(target));
    wire_put_string(&request->result, item->path);
    wire_put_u32(&request->result, item->status.st_mode);
    wire_put_u64(&request->result, (uint64_t)item->status.st_size);
    wire_put_u64(&request->result, (uint64_t)modified_ms(&item->status));
    wire_put_string(&request->result, owner_name(item->status.st_uid));
    wire_put_bytes(&request->result, target, length < 0 ? 0 : (size_t)length);
}

int entry_put_path(struct request *request, const char *path, struct error *err)
{
    struct walk_item item = {.dir_fd = AT_FDCWD, .name = path, .path = path};
    if (lstat(path, &item.status) < 0)
        return failure_describe(err, -errno, "find", path);
    entry_put(request, &item);
    return 0;
}
