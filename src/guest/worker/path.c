#include "path.h"

#include "failure.h"

#include "hutch/base/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_absolute(const struct request *request, const char *text)
{
    if (request->in_volume && !path_within(text, request->workdir))
        return path_join(request->workdir, text + strspn(text, "/"));
    const char *home = getenv("HOME");
    if (home && text[0] == '~' && (text[1] == '/' || !text[1]))
        return path_join(home, text + strspn(text + 1, "/") + 1);
    return text[0] == '/' ? memory_strdup(text) : path_join(request->workdir, text);
}

/* The root is "" here, so that every part brings its own slash. */
static void drop_last(struct buffer *path)
{
    const char *slash = strrchr(buffer_text(path), '/');
    if (slash)
        buffer_truncate(path, (size_t)(slash - path->data));
}

/* Moves one part from `rest` to `path`, and tells whether it was a name. */
static bool step(struct buffer *path, const char **rest)
{
    const char *part = *rest + strspn(*rest, "/");
    size_t length = strcspn(part, "/");
    *rest = part + length + strspn(part + length, "/");
    if (length == 2 && part[0] == '.' && part[1] == '.') {
        drop_last(path);
        return false;
    }
    if (length == 0 || (length == 1 && part[0] == '.'))
        return false;
    buffer_printf(path, "/%.*s", (int)length, part);
    return true;
}

static char *join_unresolved(const char *start, const char *rest)
{
    auto_buffer struct buffer path = {0};
    buffer_append_text(&path, start);
    while (*rest)
        (void)step(&path, &rest);
    return memory_strdup(path.size ? path.data : "/");
}

static int follow(const char *absolute, enum path_last last, struct path *path)
{
    auto_buffer struct buffer done = {0};
    auto_free char *expanded = NULL;
    for (const char *rest = absolute; *rest;) {
        if (!step(&done, &rest) || (!*rest && last == PATH_KEEP_LAST))
            continue;
        char target[PATH_MAX];
        ssize_t length = readlink(done.data, target, sizeof(target));
        if (length < 0 && errno == ENAMETOOLONG)
            return -ENAMETOOLONG;
        /* What is missing or out of reach fails later, where the message can say more. */
        if (length <= 0)
            continue;
        if (path->alias_count == PATH_MAX_LINKS)
            return -ELOOP;
        path->aliases[path->alias_count++] = join_unresolved(done.data, rest);
        auto_free char *previous = expanded;
        rest = expanded = memory_format("%.*s/%s", (int)length, target, rest);
        if (target[0] == '/')
            buffer_truncate(&done, 0);
        else
            drop_last(&done);
    }
    path->real = join_unresolved(buffer_text(&done), "");
    return 0;
}

int path_resolve(const struct request *request, const char *text, enum path_last last,
                 struct path *path, struct error *err)
{
    auto_free char *absolute = path_absolute(request, text);
    path->climbs = strstr(absolute, "/..");
    int rc = follow(absolute, last, path);
    if (rc < 0)
        return failure_describe(err, rc, "reach", absolute);
    if (request->in_volume && !path_within(path->real, request->workdir))
        return error_refuse(err, ERROR_FORBIDDEN, "%s leads out of the volume", absolute);
    return 0;
}

int path_to_open(const struct request *request, const char *text, char **path, struct error *err)
{
    auto_path struct path resolved = {0};
    int rc = request->in_volume ? path_resolve(request, text, PATH_FOLLOW_LAST, &resolved, err) : 0;
    if (rc == 0)
        *path = resolved.real ? take_ptr(&resolved.real) : path_absolute(request, text);
    return rc;
}

void path_free(struct path *path)
{
    free(take_ptr(&path->real));
    while (path->alias_count)
        free(path->aliases[--path->alias_count]);
}

const char *path_as_named(const struct path *path)
{
    return path->alias_count && !path->climbs ? path->aliases[0] : path->real;
}

bool path_names_directory(const char *text)
{
    const char *slash = strrchr(text, '/');
    const char *name = slash ? slash + 1 : text;
    return !*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

const char *path_within(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    if (strncmp(path, directory, length) != 0)
        return NULL;
    if (path[length] == '/')
        return path + length + 1;
    return path[length] ? NULL : path + length;
}

char *path_join(const char *directory, const char *relative)
{
    bool needs_slash = *directory && *relative && directory[strlen(directory) - 1] != '/';
    return memory_format("%s%s%s", directory, needs_slash ? "/" : "", relative);
}

char *path_parent(const char *path)
{
    return join_unresolved(path, "..");
}

int path_check_removable(const char *path)
{
    struct stat file;
    struct stat directory;
    auto_free char *parent = path_parent(path);
    if (lstat(path, &file) < 0 || stat(parent, &directory) < 0 || access(parent, W_OK | X_OK) < 0)
        return -errno;
    uid_t uid = geteuid();
    bool is_owner = uid == 0 || uid == file.st_uid || uid == directory.st_uid;
    return directory.st_mode & S_ISVTX && !is_owner ? -EPERM : 0;
}
