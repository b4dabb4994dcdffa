/* Describing one path, and listing a tree a page at a time. A cursor is the relative path of the
 * last entry given, in hex, so a page goes on at the right place whatever has changed meanwhile. */
#include "entry.h"
#include "failure.h"
#include "operations.h"
#include "path.h"
#include "pattern.h"

#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

struct listing {
    struct request *request;
    const struct path *root;
    struct pattern pattern;
    uint32_t depth;
    uint32_t left;
    char last[PATH_MAX * 2];
    bool has_more;
};

int operation_stat(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    auto_path struct path path = {0};
    enum path_last last = path_names_directory(text) ? PATH_FOLLOW_LAST : PATH_KEEP_LAST;
    int rc = path_resolve(request, text, last, &path, err);
    return rc < 0 ? rc : entry_put_path(request, &path, err);
}

static int decode_cursor(const char *cursor, struct buffer *after, struct error *err)
{
    size_t length = strlen(cursor);
    if (length % 2 || strspn(cursor, "0123456789abcdef") != length)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "cursor is not one that this list gave");
    for (size_t at = 0; at < length; at += 2) {
        const char digits[] = {cursor[at], cursor[at + 1], '\0'};
        char byte = (char)strtoul(digits, NULL, 16);
        buffer_append(after, &byte, 1);
    }
    return 0;
}

static int parse_glob(struct listing *listing, const char *glob, struct error *err)
{
    bool has_slash = strchr(glob, '/');
    if (!listing->depth)
        listing->depth = has_slash ? WORKER_MAX_DEPTH : 1;
    return pattern_parse_filter(glob, &listing->pattern, err);
}

static int add_entry(struct listing *listing, const struct walk_item *item, struct error *err)
{
    if (strlen(item->path) >= PATH_MAX)
        return error_hint(err, failure_describe(err, -ENAMETOOLONG, "list", item->path),
                          "A path has at most 4095 bytes. Ask for a smaller depth.");
    listing->left--;
    id_hex(listing->last, item->relative, strlen(item->relative));
    wire_put_u32(&listing->request->result, 1);
    entry_put(listing->request, listing->root, item, &listing->request->result);
    int rc = request_drain(listing->request);
    return rc < 0 ? failure_describe(err, rc, "list", item->path) : 0;
}

static int on_item(void *context, const struct walk_item *item, struct error *err)
{
    struct listing *listing = context;
    if (!item->depth && !S_ISDIR(item->status.st_mode))
        return failure_wrong_type(err, ERROR_INVALID_ARGUMENT, "list", item->path,
                                  item->status.st_mode, S_IFDIR);
    unsigned outcome = pattern_match(&listing->pattern, item->relative);
    if (item->depth && !item->seen && outcome & PATTERN_MATCHES) {
        listing->has_more = !listing->left;
        if (listing->has_more)
            return WALK_STOP;
        int rc = add_entry(listing, item, err);
        if (rc < 0)
            return rc;
    }
    return item->depth < listing->depth && outcome & PATTERN_GOES_ON ? WALK_DESCEND : WALK_NEXT;
}

int operation_list(struct request *request, struct error *err)
{
    auto_path struct path path = {0};
    struct listing listing = {request, &path};
    const char *text = wire_get_string(&request->fields);
    listing.depth = wire_get_u32(&request->fields);
    const char *glob = wire_get_string(&request->fields);
    listing.left = wire_get_u32(&request->fields);
    auto_buffer struct buffer after = {0};
    if (decode_cursor(wire_get_string(&request->fields), &after, err) < 0 ||
        path_resolve(request, text, PATH_FOLLOW_LAST, &path, err) < 0)
        return -EINVAL;
    struct walk_options options = {.on_item = on_item, .after = after.data, .skip_forbidden = true};
    int rc = parse_glob(&listing, glob, err);
    if (rc == 0)
        rc = walk_tree(path.real, &options, &listing, err);
    pattern_free(&listing.pattern);
    wire_put_u32(&request->result, 0);
    wire_put_string(&request->result, listing.has_more ? listing.last : "");
    return rc;
}
