#include "metadata.h"

#include "failure.h"

#include "hutch/base/memory.h"
#include "hutch/wire/worker.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

static char names[XATTR_LIST_MAX];
static char value[WORKER_MAX_METADATA_BYTES];

/* NULL for an attribute that is something else. */
static const char *key_of(const char *name)
{
    size_t length = strlen(WORKER_METADATA_PREFIX);
    return strncmp(name, WORKER_METADATA_PREFIX, length) == 0 && name[length] ? name + length
                                                                              : NULL;
}

void metadata_put(struct buffer *out, const char *path)
{
    ssize_t listed = listxattr(path, names, sizeof(names));
    size_t left = WORKER_MAX_METADATA_BYTES;
    for (ssize_t at = 0; at < listed; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        ssize_t size = key_of(name) ? getxattr(path, name, value, sizeof(value)) : -1;
        if (size < 0 || strlen(name) + (size_t)size > left)
            continue;
        left -= strlen(name) + (size_t)size;
        wire_put_u32(out, 1);
        wire_put_string(out, key_of(name));
        wire_put_bytes(out, value, (size_t)size);
    }
    wire_put_u32(out, 0);
}

int metadata_set(int fd, struct wire_reader *series, const char *path, struct error *err)
{
    while (wire_get_u32(series)) {
        auto_free char *name = memory_format(WORKER_METADATA_PREFIX "%s", wire_get_string(series));
        size_t size = 0;
        const char *data = wire_get_bytes(series, &size);
        if (fsetxattr(fd, name, data, size, 0) == 0)
            continue;
        if (errno == ENOTSUP)
            return error_refuse(err, ERROR_UNSUPPORTED, "the filesystem of %s holds no metadata",
                                path);
        int rc = failure_describe(err, -errno, "store the metadata of", path);
        return rc != -ENOSPC ? rc
                             : error_hint(err, rc,
                                          "The disk is full, or the metadata is too large: each "
                                          "key takes some 20 bytes more of its 4 KiB there.");
    }
    return 0;
}

void metadata_copy(int from_fd, int to_fd)
{
    ssize_t listed = flistxattr(from_fd, names, sizeof(names));
    for (ssize_t at = 0; at < listed; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        ssize_t size = key_of(name) ? fgetxattr(from_fd, name, value, sizeof(value)) : -1;
        if (size >= 0)
            (void)fsetxattr(to_fd, name, value, (size_t)size, 0);
    }
}
