#include "parents.h"

#include "failure.h"
#include "path.h"

#include "hutch/base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_one(struct parents *parents, const char *directory, struct error *err)
{
    struct stat status;
    if (mkdir(directory, 0777) == 0) {
        free(parents->deepest);
        parents->deepest = memory_strdup(directory);
        parents->count++;
        return 0;
    }
    if (errno != EEXIST || stat(directory, &status) < 0)
        return failure_describe(err, -errno, "make the directory", directory);
    if (!S_ISDIR(status.st_mode))
        return failure_wrong_type(err, ERROR_CONFLICT, "use", directory, status.st_mode, S_IFDIR);
    /* If another call made this one, those above it are no longer ours alone. */
    parents_keep(parents);
    return 0;
}

int parents_make(struct parents *parents, const char *directory, struct error *err)
{
    struct stat status;
    if (stat(directory, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    auto_free char *partial = memory_strdup(directory);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int rc = make_one(parents, partial, err);
        if (rc < 0)
            return rc;
        *slash = '/';
    }
    return make_one(parents, directory, err);
}

int parents_make_above(struct parents *parents, const char *path, struct error *err)
{
    auto_free char *directory = path_parent(path);
    return parents_make(parents, directory, err);
}

void parents_keep(struct parents *parents)
{
    free(parents->deepest);
    *parents = (struct parents){0};
}

void parents_undo(struct parents *parents)
{
    for (; parents->count && rmdir(parents->deepest) == 0; parents->count--)
        *strrchr(parents->deepest, '/') = '\0';
    parents_keep(parents);
}
