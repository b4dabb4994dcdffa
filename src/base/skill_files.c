#include "hutch/base/skill_files.h"

#include "hutch/base/memory.h"

#include <string.h>

static bool is_litter(const char *name, size_t length)
{
    static const char *const names[] = {"__MACOSX", ".DS_Store", "Thumbs.db", ".git",
                                        "__pycache__"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return true;
    /* macOS's tar keeps a file's attributes in one of these beside it. */
    return strncmp(name, "._", 2) == 0;
}

bool skill_files_is_litter(const char *path)
{
    while (*path) {
        size_t length = strcspn(path, "/\\");
        if (is_litter(path, length))
            return true;
        path += length + (path[length] != '\0');
    }
    return false;
}

int skill_files_count(struct skill_tally *tally, size_t size_bytes, struct error *err)
{
    if (tally->count >= SKILL_MAX_FILES)
        return error_refuse(err, ERROR_TOO_LARGE, "a skill has at most %d files", SKILL_MAX_FILES);
    if (size_bytes > SKILL_MAX_BYTES - tally->size_bytes)
        return error_refuse(err, ERROR_TOO_LARGE, "a skill's files are at most %d MiB in all",
                            SKILL_MAX_MIB);
    tally->count++;
    tally->size_bytes += size_bytes;
    return 0;
}

int skill_files_refuse_special(const char *path, struct error *err)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT,
                        "%.300s is a device, a FIFO or a socket, which a skill cannot hold", path);
}
