/* A path as a name in an image's layer and as a key in a bucket, then on the next line a glob. */
#include "../../src/guest/worker/image_path.h"
#include "../../src/guest/worker/mirror_key.h"
#include "../../src/guest/worker/pattern.h"
#include "harness.h"

static void check_key(const char *name)
{
    auto_free char *path = mirror_key_decode(name);
    CHECK(!path || (*path && *path != '/' && !has_dot_part(path)));
    auto_free char *key = mirror_key_check_path(name) < 0 ? NULL : mirror_key_encode(name);
    if (!key)
        return;
    auto_free char *decoded = mirror_key_decode(key);
    CHECK(utf8_valid(key, strlen(key)) && same_text(decoded, name));
}

/* A walk enters only the directories beneath which something could match. */
static void check_glob(const char *glob, char *path)
{
    struct error err;
    auto_pattern struct pattern pattern = {0};
    if (pattern_parse_filter(glob, &pattern, &err) < 0)
        return;
    CHECK(pattern.count <= PATTERN_MAX_CHOICES);
    if (!(pattern_match(&pattern, path) & PATTERN_MATCHES))
        return;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        CHECK(pattern_match(&pattern, path) & PATTERN_GOES_ON);
    }
}

void fuzz(const char *data, size_t size)
{
    auto_free char *name = fuzz_text(data, size);
    const char *glob = fuzz_cut(name, "\n");
    check_key(name);
    auto_free char *clean = image_path_clean(name);
    if (!clean)
        return;
    auto_free char *again = image_path_clean(clean);
    CHECK(*clean != '/' && !has_dot_part(clean) && same_text(clean, again));
    if (*clean)
        check_glob(glob, clean);
}
