#include "hutch/base/share.h"

#include "hutch/base/memory.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* The link is read and not resolved, since an upgrade may have replaced the program by now. */
char *share_directory(const char *name)
{
    static const char *const places[] = {"share/hutch", "../share/hutch"};
    char program[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", program, sizeof(program) - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; i < COUNT_OF(places) && slash; i++) {
        *slash = '\0';
        auto_free char *path = memory_format("%s/%s/%s", program, places[i], name);
        char *found = realpath(path, NULL);
        if (found)
            return found;
    }
    return NULL;
}
