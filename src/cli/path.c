#include "path.h"

#include "hutch/base/memory.h"

#include <libgen.h>
#include <string.h>

char *path_join(const char *directory, const char *name)
{
    if (!*name || strcmp(name, ".") == 0)
        return memory_strdup(*directory ? directory : ".");
    if (strcmp(directory, ".") == 0)
        return memory_strdup(name);
    return memory_format("%s%s%s", directory, path_names_directory(directory) ? "" : "/", name);
}

char *path_name(const char *path)
{
    auto_free char *copy = memory_strdup(path);
    const char *name = basename(copy);
    return memory_strdup(strcmp(name, "/") == 0 || strcmp(name, "..") == 0 ? "." : name);
}

char *path_parent(const char *path)
{
    auto_free char *copy = memory_strdup(path);
    return memory_strdup(dirname(copy));
}

bool path_names_directory(const char *path)
{
    return !*path || path[strlen(path) - 1] == '/';
}

bool path_climbs(const char *path)
{
    auto_free char *enclosed = memory_format("/%s/", path);
    return strstr(enclosed, "/../");
}
