#include "paths.h"

#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { MAX_LINK_HOPS = 8 };

static int refuse(struct error *err, const char *path, const char *cause)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "%.300s: %s", path, cause);
}

/* Appends the parts of `path`. False if it leads above the top. */
static bool follow(struct buffer *out, const char *path)
{
    if (*path == '/' || *path == '\\')
        return false;
    for (size_t length = 0; *path; path += length + (path[length] != '\0')) {
        length = strcspn(path, "/\\");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            if (!out->size)
                return false;
            const char *slash = strrchr(out->data, '/');
            buffer_truncate(out, slash ? (size_t)(slash - out->data) : 0);
        } else if (length > 1 || (length && *path != '.')) {
            buffer_append_text(out, out->size ? "/" : "");
            buffer_append(out, path, length);
        }
    }
    return true;
}

static int clean(const char *path, char **cleaned, struct error *err)
{
    auto_buffer struct buffer out = {0};
    if (!utf8_valid(path, strlen(path)))
        return refuse(err, path, "its name is not UTF-8");
    for (const char *at = path; *at; at++)
        if (iscntrl((unsigned char)*at))
            return refuse(err, path, "its name has a control character");
    if (!follow(&out, path) || !out.size)
        return refuse(err, path, "its name leads outside the skill");
    *cleaned = memory_strdup(out.data);
    return 0;
}

static int read_entries(struct wire_reader *listing, struct skill_package *package,
                        struct error *err)
{
    struct skill_tally tally = {0};
    while (wire_get_u32(listing)) {
        struct skill_file file = {0};
        const char *path = wire_get_string(listing);
        uint32_t kind = wire_get_u32(listing);
        file.data = wire_get_bytes(listing, &file.size);
        listing->failed |= kind > SKILL_HARD_LINK;
        if (listing->failed)
            break;
        if (skill_files_is_litter(path))
            continue;
        int rc = skill_files_count(&tally, file.size, err);
        if (rc < 0 || (rc = clean(path, &file.path, err)) < 0)
            return rc;
        file.kind = kind;
        package->files = memory_resize(package->files, package->count + 1, sizeof(file));
        package->files[package->count++] = file;
    }
    return listing->failed ? error_set(err, -EBADMSG, "read the list of a skill's files") : 0;
}

static int compare_files(const void *one, const void *other)
{
    return strcmp(((const struct skill_file *)one)->path, ((const struct skill_file *)other)->path);
}

void skill_paths_sort(struct skill_package *package)
{
    qsort(package->files, package->count, sizeof(*package->files), compare_files);
}

static struct skill_file *find(const struct skill_package *package, const char *path)
{
    const struct skill_file key = {(char *)path};
    return bsearch(&key, package->files, package->count, sizeof(key), compare_files);
}

static const struct skill_file *target_of(const struct skill_package *package,
                                          const struct skill_file *link)
{
    auto_buffer struct buffer path = {0};
    const char *slash = strrchr(link->path, '/');
    if (slash && link->kind == SKILL_SYMLINK)
        buffer_append(&path, link->path, (size_t)(slash - link->path));
    return follow(&path, link->data) ? find(package, buffer_text(&path)) : NULL;
}

/* No link is ever made on the host, so none can lead anywhere there or in a session. */
static int copy_link(const struct skill_package *package, struct skill_file *link,
                     struct error *err)
{
    const struct skill_file *target = link;
    for (int hops = 0; target && target->kind >= SKILL_SYMLINK; hops++)
        target = hops < MAX_LINK_HOPS ? target_of(package, target) : NULL;
    if (!target)
        return error_hint(err,
                          error_refuse(err, ERROR_INVALID_ARGUMENT,
                                       "%.300s: it links to %.300s, which is no file of the skill",
                                       link->path, link->data),
                          "Put a copy in the link's place.");
    *link = (struct skill_file){link->path, target->kind, target->data, target->size};
    return 0;
}

/* In sorted order, the one in capitals comes first. */
struct skill_file *skill_paths_find_main(const struct skill_package *package)
{
    for (size_t i = 0; i < package->count; i++)
        if (strcasecmp(package->files[i].path, SKILL_MAIN_FILE) == 0)
            return &package->files[i];
    return NULL;
}

static int refuse_headless(const struct skill_package *package, struct error *err)
{
    int rc =
        error_refuse(err, ERROR_INVALID_ARGUMENT, "there is no " SKILL_MAIN_FILE " at the top");
    for (size_t i = 0; i < package->count; i++) {
        const char *slash = strrchr(package->files[i].path, '/');
        if (slash && strcasecmp(slash + 1, SKILL_MAIN_FILE) == 0)
            return error_hint(err, rc, "There is %.255s. Give each skill's folder on its own.",
                              package->files[i].path);
    }
    return rc;
}

/* The paths are sorted, so what the first and the last begin with, all do. */
static int unwrap(struct skill_package *package, struct error *err)
{
    for (int depth = 0; !skill_paths_find_main(package); depth++) {
        const char *first = package->files[0].path;
        size_t length = strcspn(first, "/");
        if (depth == SKILL_MAX_DEPTH || !first[length] ||
            strncmp(first, package->files[package->count - 1].path, length + 1) != 0)
            return refuse_headless(package, err);
        free(package->folder);
        package->folder = memory_format("%.*s", (int)length, first);
        for (size_t i = 0; i < package->count; i++) {
            char *path = package->files[i].path;
            memmove(path, path + length + 1, strlen(path + length));
        }
    }
    return 0;
}

static int check_place(const struct skill_package *package, size_t index, struct error *err)
{
    const char *path = package->files[index].path;
    if (strlen(path) > SKILL_MAX_PATH_BYTES)
        return error_refuse(err, ERROR_TOO_LARGE, "%.300s: a path in a skill is at most %d bytes",
                            path, SKILL_MAX_PATH_BYTES);
    if (index && strcmp(path, package->files[index - 1].path) == 0)
        return refuse(err, path, "it is there twice");
    auto_free char *parent = memory_strdup(path);
    int depth = 1;
    for (char *slash; (slash = strrchr(parent, '/')); depth++) {
        *slash = '\0';
        if (find(package, parent) || strcmp(parent, SKILL_MAIN_FILE) == 0)
            return refuse(err, parent, "it is both a file and a directory");
    }
    return depth <= SKILL_MAX_DEPTH
               ? 0
               : error_refuse(err, ERROR_TOO_LARGE, "%s: a path in a skill has at most %d parts",
                              path, SKILL_MAX_DEPTH);
}

int skill_paths_gather(struct wire_reader *listing, struct skill_package *package,
                       struct error *err)
{
    int rc = read_entries(listing, package, err);
    if (rc < 0 || !package->count)
        return rc < 0 ? rc : refuse_headless(package, err);
    skill_paths_sort(package);
    struct skill_tally tally = {0};
    for (size_t i = 0; i < package->count && rc == 0; i++) {
        rc = copy_link(package, &package->files[i], err);
        if (rc == 0)
            rc = skill_files_count(&tally, package->files[i].size, err);
    }
    package->size_bytes = tally.size_bytes;
    if (rc == 0)
        rc = unwrap(package, err);
    for (size_t i = 0; i < package->count && rc == 0; i++)
        rc = check_place(package, i, err);
    return rc;
}
