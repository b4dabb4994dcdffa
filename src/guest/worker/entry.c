#include "entry.h"

#include "../account.h"
#include "failure.h"
#include "metadata.h"

#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { KEPT_NAMES = 16 };

struct kept_name {
    unsigned id;
    char name[ACCOUNT_NAME_SIZE];
};

/* Each look-up reads a file in /etc, and a listing asks for the same few names over and over. */
static const char *name_of(struct kept_name *kept, unsigned id, void (*find)(unsigned, char *))
{
    struct kept_name *slot = &kept[id % KEPT_NAMES];
    if (slot->id != id || !slot->name[0]) {
        slot->id = id;
        find(id, slot->name);
    }
    return slot->name;
}

static int64_t modified_ms(const struct stat *status)
{
    int64_t ms = 0;
    if (__builtin_mul_overflow(status->st_mtim.tv_sec, 1000, &ms) ||
        __builtin_add_overflow(ms, status->st_mtim.tv_nsec / 1000000, &ms))
        return status->st_mtim.tv_sec < 0 ? INT64_MIN : INT64_MAX;
    return ms;
}

static void put_details(const struct path *root, const struct walk_item *item, struct buffer *out)
{
    static struct kept_name groups[KEPT_NAMES];
    auto_free char *named = path_join(path_as_named(root), item->relative);
    auto_free char *target = S_ISLNK(item->status.st_mode) ? realpath(item->path, NULL) : NULL;
    struct stat status;
    wire_put_string(out, strlen(named) < PATH_MAX ? named : item->path);
    wire_put_string(out, name_of(groups, item->status.st_gid, account_group_name));
    wire_put_string(out, target);
    wire_put_u32(out, target && stat(target, &status) == 0 ? status.st_mode : 0);
    metadata_put(out, item->path);
}

void entry_put(const struct request *request, const struct path *root, const struct walk_item *item,
               struct buffer *out)
{
    static struct kept_name owners[KEPT_NAMES];
    char target[PATH_MAX];
    ssize_t length = 0;
    if (S_ISLNK(item->status.st_mode))
        length = readlinkat(item->dir_fd, item->name, target, sizeof(target));
    wire_put_string(out, item->path);
    wire_put_u32(out, item->status.st_mode);
    wire_put_u64(out, (uint64_t)item->status.st_size);
    wire_put_u64(out, (uint64_t)modified_ms(&item->status));
    wire_put_string(out, name_of(owners, item->status.st_uid, account_name));
    wire_put_bytes(out, target, length < 0 ? 0 : (size_t)length);
    if (request->detailed)
        put_details(root, item, out);
}

int entry_put_path(struct request *request, const struct path *path, struct error *err)
{
    struct walk_item item = {AT_FDCWD, path->real, path->real, ""};
    if (lstat(path->real, &item.status) < 0)
        return failure_describe(err, -errno, "find", path->real);
    entry_put(request, path, &item, &request->result);
    return 0;
}
