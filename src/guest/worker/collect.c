/* The files that a run's globs match: each once, in the order of their paths. */
#include "content.h"
#include "failure.h"
#include "operations.h"
#include "path.h"
#include "pattern.h"
#include "walk.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct collection {
    struct request *request;
    char *paths[WORKER_MAX_COLLECTED_FILES]; /* Sorted, and written as their globs were. */
    size_t count;
    uint64_t sent_bytes;
    const char *fixed; /* The leading directories of the glob in hand, and the rest of it. */
    const char *rest;
};

static int refuse_excess(struct error *err, const char *path, size_t limit, const char *unit)
{
    int rc = error_refuse(err, ERROR_TOO_LARGE, "collect takes at most %zu %s, and %s is past that",
                          limit, unit, path);
    return error_hint(err, rc, "Narrow the globs, or use a session and download the files.");
}

static int add_path(struct collection *collection, const char *path, struct error *err)
{
    size_t at = collection->count;
    while (at && strcmp(collection->paths[at - 1], path) > 0)
        at--;
    if (at && strcmp(collection->paths[at - 1], path) == 0)
        return 0;
    if (collection->count == WORKER_MAX_COLLECTED_FILES)
        return refuse_excess(err, path, WORKER_MAX_COLLECTED_FILES, "files");
    char **slot = &collection->paths[at];
    memmove(slot + 1, slot, (collection->count++ - at) * sizeof(*slot));
    *slot = memory_strdup(path);
    return 0;
}

static int on_item(void *context, const struct walk_item *item, struct error *err)
{
    struct collection *collection = context;
    unsigned outcome = pattern_match_choice(collection->rest, item->relative);
    struct stat status;
    if (item->depth && outcome & PATTERN_MATCHES &&
        fstatat(item->dir_fd, item->name, &status, 0) == 0 && S_ISREG(status.st_mode)) {
        auto_free char *path = path_join(collection->fixed, item->relative);
        int rc = add_path(collection, path, err);
        if (rc < 0)
            return rc;
    }
    return outcome & PATTERN_GOES_ON ? WALK_DESCEND : WALK_NEXT;
}

static bool is_directory(const struct request *request, const char *text)
{
    struct stat status;
    auto_free char *path = path_absolute(request, text);
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int find_choice(struct collection *collection, const char *choice, struct error *err)
{
    while (choice[0] == '.' && choice[1] == '/')
        choice += 1 + strspn(choice + 1, "/");
    bool whole = is_directory(collection->request, choice);
    size_t length = whole ? strlen(choice) : pattern_fixed_length(choice);
    auto_free char *fixed = memory_format("%.*s", (int)length, choice);
    if (!is_directory(collection->request, fixed))
        return 0;
    auto_path struct path root = {0};
    int rc = path_resolve(collection->request, fixed, PATH_FOLLOW_LAST, &root, err);
    if (rc < 0)
        return rc;
    collection->fixed = strcmp(fixed, ".") == 0 ? "" : fixed;
    collection->rest = whole ? "**" : choice + length;
    const struct walk_options options = {.on_item = on_item, .skip_forbidden = true};
    return walk_tree(root.real, &options, collection, err);
}

static int find_glob(struct collection *collection, const char *glob, struct error *err)
{
    auto_pattern struct pattern pattern = {0};
    int rc = pattern_parse(glob, &pattern, err);
    for (size_t i = 0; rc == 0 && i < pattern.count; i++)
        rc = find_choice(collection, pattern.choices[i], err);
    return rc;
}

static int send_file(struct collection *collection, const char *text, struct error *err)
{
    static char piece[WIRE_MAX_DATA_BYTES];
    struct request *request = collection->request;
    struct stat status;
    auto_free char *path = path_absolute(request, text);
    auto_close int fd = content_open(AT_FDCWD, path, path, &status, err);
    if (fd < 0)
        return fd;
    wire_put_u32(&request->result, 1);
    wire_put_string(&request->result, text);
    wire_put_u32(&request->result, status.st_mode);
    for (ssize_t got = 1; got;) {
        got = read(fd, piece, sizeof(piece));
        if (got < 0)
            return failure_describe(err, -errno, "read", path);
        collection->sent_bytes += (uint64_t)got;
        if (collection->sent_bytes > WORKER_MAX_COLLECTED_BYTES)
            return refuse_excess(err, text, WORKER_MAX_COLLECTED_BYTES / MIB, "MiB");
        wire_put_bytes(&request->result, piece, (size_t)got);
        int rc = request_drain(request);
        if (rc < 0)
            return failure_describe(err, rc, "send", path);
    }
    return 0;
}

int operation_collect(struct request *request, struct error *err)
{
    struct collection collection = {.request = request};
    struct wire_reader globs;
    int rc = request_map_input(&globs, err);
    while (rc == 0 && wire_get_u32(&globs))
        rc = find_glob(&collection, wire_get_string(&globs), err);
    for (size_t i = 0; i < collection.count; i++) {
        if (rc == 0)
            rc = send_file(&collection, collection.paths[i], err);
        free(collection.paths[i]);
    }
    wire_put_u32(&request->result, 0);
    return rc;
}
