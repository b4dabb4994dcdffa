/* The object in a bucket that tells of a directory, a symlink or a file's mode. It leads to no path
 * outside the volume, and to no set-id bit. */
#include "../../src/guest/worker/mirror.h"
#include "harness.h"

void fuzz(const char *data, size_t size)
{
    auto_buffer struct buffer text = {0};
    buffer_append(&text, data, size);
    struct attributes found;
    if (attributes_decode(&text, &found) < 0)
        return;
    CHECK(S_ISREG(found.mode) || S_ISDIR(found.mode) || S_ISLNK(found.mode));
    CHECK(!(found.mode & (S_ISUID | S_ISGID)) && found.uid <= UINT16_MAX);
    CHECK(*found.path && *found.path != '/' && !has_dot_part(found.path));
    CHECK(found.target + strlen(found.target) == text.data + size);
}
