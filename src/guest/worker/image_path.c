#include "image_path.h"

#include "hutch/base/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SYMLINKS = 255 };

static bool drop_last(struct buffer *path)
{
    const char *slash = strrchr(buffer_text(path), '/');
    if (slash)
        buffer_truncate(path, (size_t)(slash - path->data));
    return slash;
}

static bool is_idle(const char *part)
{
    return !*part || strcmp(part, ".") == 0;
}

char *image_path_clean(const char *name)
{
    auto_free char *copy = memory_strdup(name);
    auto_buffer struct buffer path = {0};
    char *rest = copy;
    for (const char *part; (part = strsep(&rest, "/"));) {
        bool climbs = strcmp(part, "..") == 0;
        if (climbs && !drop_last(&path))
            return NULL;
        if (!climbs && !is_idle(part))
            buffer_printf(&path, "/%s", part);
    }
    return memory_strdup(path.size ? path.data + 1 : "");
}

int image_path_resolve(const char *path, char **real)
{
    auto_free char *pending = memory_strdup(path);
    auto_buffer struct buffer done = {0};
    buffer_append_text(&done, ".");
    char *rest = pending;
    int links = 0;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0)
            (void)drop_last(&done);
        if (strcmp(part, "..") == 0 || is_idle(part))
            continue;
        buffer_printf(&done, "/%s", part);
        char target[PATH_MAX];
        ssize_t size = readlink(done.data, target, sizeof(target));
        if (size < 0 && errno != EINVAL && errno != ENOENT && errno != ENOTDIR)
            return -errno;
        if (size <= 0)
            continue;
        if (++links > MAX_SYMLINKS)
            return -ELOOP;
        (void)drop_last(&done);
        if (target[0] == '/')
            buffer_truncate(&done, 1);
        rest = memory_format("%.*s/%s", (int)size, target, rest ? rest : "");
        free(pending);
        pending = rest;
    }
    *real = buffer_take(&done).data;
    return 0;
}

int image_path_make(const char *real, struct image_budget *budget, struct error *err)
{
    auto_free char *path = memory_format("%s/", real);
    int count = 0;
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        struct stat status;
        *slash = '\0';
        bool exists = lstat(path, &status) == 0;
        if (exists && !S_ISDIR(status.st_mode))
            return image_path_fail(err, -ENOTDIR, path);
        if (exists)
            continue;
        if (image_budget_count_entry(budget, err) < 0)
            return -EFBIG;
        if (mkdir(path, 0755) < 0)
            return image_path_fail(err, -errno, path);
        count++;
    }
    return count;
}

int image_path_fail(struct error *err, int rc, const char *path)
{
    (void)error_set(err, rc, "cannot make %.1000s", path + (strncmp(path, "./", 2) == 0));
    if (rc == -ENOSPC || rc == -EDQUOT)
        err->code = ERROR_DISK_FULL;
    else if (rc != -EIO && rc != -ENOMEM && rc != -EROFS)
        err->code = ERROR_INVALID_ARGUMENT;
    return rc;
}
