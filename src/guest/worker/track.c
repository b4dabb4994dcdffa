/* Tracking changes: one walk notes how each file stands, and a later one compares. Both go in the
 * same order, so the notes are read once from front to back. */
#include "failure.h"
#include "operations.h"
#include "path.h"
#include "walk.h"

#include "hutch/base/memory.h"
#include "hutch/wire/launch.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_ENTRIES = 200000, /* In one tree. */
    MAX_NOTES_BYTES = 32 * 1024 * 1024,
    NS_PER_S = 1000 * 1000 * 1000,
    NAP_NS = 500 * 1000,
    MAX_TICK_NS = 50 * 1000 * 1000,
};

static const char user_data[] = VIEW_VOLUME_PATH;

/* The kernel sets the ctime at every change, and no program can set it back. */
struct stamp {
    uint64_t inode;
    int64_t size_bytes;
    int64_t ctime_ns;
};

/* A file, or a directory that could not be entered. */
struct note {
    const char *relative; /* NULL after the last. */
    bool is_closed_directory;
    struct stamp stamp;
};

struct tree {
    struct tracking *tracking;
    struct path root;
    dev_t device;
    size_t entry_count;
    struct buffer notes;
    bool notes_cut;
    struct wire_reader unread;
    struct note next;
    bool walk_cut;
};

struct tracking {
    struct request *request;
    struct tree trees[2];
    size_t tree_count;
    int64_t newest_ns;
    size_t counts[WORKER_CHANGE_COUNT];
    bool truncated;
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec);
}

static int64_t now_ns(clockid_t clock)
{
    struct timespec now = {0};
    (void)clock_gettime(clock, &now);
    return nanoseconds(now);
}

static struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_ino, status->st_size, nanoseconds(status->st_ctim)};
}

/* Other mounts, such as /proc beneath a workdir of "/", are left out. */
static bool belongs(struct tree *tree, const struct walk_item *item)
{
    if (!item->depth)
        tree->device = item->status.st_dev;
    return !item->depth || !S_ISDIR(item->status.st_mode) ||
           (item->status.st_dev == tree->device && strcmp(item->path, user_data) != 0);
}

static bool can_enter(const struct walk_item *item)
{
    return S_ISDIR(item->status.st_mode) &&
           faccessat(item->dir_fd, item->name, R_OK | X_OK, 0) == 0;
}

static int on_noted(void *context, const struct walk_item *item, struct error *err)
{
    (void)err;
    struct tree *tree = context;
    tree->notes_cut = ++tree->entry_count > MAX_ENTRIES || tree->notes.size > MAX_NOTES_BYTES;
    if (tree->notes_cut)
        return WALK_STOP;
    if (!belongs(tree, item))
        return WALK_NEXT;
    if (can_enter(item))
        return WALK_DESCEND;
    struct stamp stamp = stamp_of(&item->status);
    wire_put_string(&tree->notes, item->relative);
    wire_put_u32(&tree->notes, S_ISDIR(item->status.st_mode));
    wire_put_bytes(&tree->notes, &stamp, sizeof(stamp));
    /* A ctime from the future, after the clock was set back, differs from any new one anyway. */
    if (stamp.ctime_ns > tree->tracking->newest_ns && stamp.ctime_ns <= now_ns(CLOCK_REALTIME))
        tree->tracking->newest_ns = stamp.ctime_ns;
    return WALK_NEXT;
}

static void read_note(struct tree *tree)
{
    size_t size = 0;
    tree->next = (struct note){0};
    if (!tree->unread.left)
        return;
    tree->next.relative = wire_get_string(&tree->unread);
    tree->next.is_closed_directory = wire_get_u32(&tree->unread);
    memcpy(&tree->next.stamp, wire_get_bytes(&tree->unread, &size), sizeof(struct stamp));
}

static void add_change(const struct tree *tree, const char *relative, enum worker_change change)
{
    struct tracking *tracking = tree->tracking;
    auto_free char *path = path_join(tree->root.real, relative);
    if (strlen(path) >= PATH_MAX || tracking->counts[change] == WORKER_MAX_TRACKED_CHANGES) {
        tracking->truncated = true;
        return;
    }
    tracking->counts[change]++;
    wire_put_u32(&tracking->request->result, 1);
    wire_put_string(&tracking->request->result, path);
    wire_put_u32(&tracking->request->result, change);
}

/* What the walk has passed without meeting is gone. With NULL, that is all the rest. */
static void delete_before(struct tree *tree, const char *relative)
{
    for (; tree->next.relative && (!relative || walk_precedes(tree->next.relative, relative));
         read_note(tree)) {
        if (tree->next.is_closed_directory)
            tree->tracking->truncated = true;
        else
            add_change(tree, tree->next.relative, WORKER_DELETED);
    }
}

/* `before` is the note for the same path, or NULL. */
static int compare_directory(struct tree *tree, const struct walk_item *item,
                             const struct note *before)
{
    bool was_closed = before && before->is_closed_directory;
    bool is_closed = !can_enter(item);
    if (before && !was_closed)
        add_change(tree, item->relative, WORKER_DELETED);
    if (!was_closed && !is_closed)
        return WALK_DESCEND;
    /* One of the two walks could not look inside, so nothing is said of what it holds. */
    tree->tracking->truncated |= was_closed != is_closed;
    while (tree->next.relative &&
           (!item->depth || path_within(tree->next.relative, item->relative)))
        read_note(tree);
    return WALK_NEXT;
}

static int on_compared(void *context, const struct walk_item *item, struct error *err)
{
    (void)err;
    struct tree *tree = context;
    delete_before(tree, item->relative);
    tree->walk_cut = ++tree->entry_count > MAX_ENTRIES || (tree->notes_cut && !tree->next.relative);
    if (tree->walk_cut)
        return WALK_STOP;
    if (!belongs(tree, item))
        return WALK_NEXT;
    struct note before = tree->next;
    bool is_known = before.relative && strcmp(before.relative, item->relative) == 0;
    if (is_known)
        read_note(tree);
    if (S_ISDIR(item->status.st_mode))
        return compare_directory(tree, item, is_known ? &before : NULL);
    struct stamp stamp = stamp_of(&item->status);
    if (!is_known || before.is_closed_directory)
        add_change(tree, item->relative, WORKER_CREATED);
    else if (memcmp(&stamp, &before.stamp, sizeof(stamp)) != 0)
        add_change(tree, item->relative, WORKER_MODIFIED);
    return WALK_NEXT;
}

static int scan(struct tree *tree, const struct walk_options *options, struct error *err)
{
    tree->entry_count = 0;
    if (access(tree->root.real, F_OK) < 0)
        return 0;
    int rc = walk_tree(tree->root.real, options, tree, err);
    if (rc >= 0 || request_cancelled())
        return rc;
    /* A process in the background may move a directory while the walk is in it. */
    tree->notes_cut = tree->walk_cut = true;
    return 0;
}

static int note_tree(struct tracking *tracking, const char *root, struct error *err)
{
    static const struct walk_options options = {.on_item = on_noted, .skip_forbidden = true};
    struct tree *tree = &tracking->trees[tracking->tree_count++];
    tree->tracking = tracking;
    int rc = path_resolve(tracking->request, root, PATH_FOLLOW_LAST, &tree->root, err);
    return rc < 0 ? rc : scan(tree, &options, err);
}

static int compare_tree(struct tree *tree, struct error *err)
{
    static const struct walk_options options = {.on_item = on_compared, .skip_forbidden = true};
    tree->unread = (struct wire_reader){.at = tree->notes.data, .left = tree->notes.size};
    tree->walk_cut = false;
    read_note(tree);
    int rc = scan(tree, &options, err);
    if (!tree->walk_cut)
        delete_before(tree, NULL);
    tree->tracking->truncated |= tree->notes_cut || tree->walk_cut;
    return rc;
}

/* Files are stamped by a clock that ticks every few milliseconds. Until it has passed the newest
 * stamp, a second write could get the very same one. */
static void await_tick(int64_t newest_ns)
{
    for (int64_t ahead_ns = 0; ahead_ns >= 0 && ahead_ns < MAX_TICK_NS;) {
        ahead_ns = newest_ns - now_ns(CLOCK_REALTIME_COARSE);
        if (ahead_ns >= 0)
            (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

static int track(struct tracking *tracking, struct error *err)
{
    struct request *request = tracking->request;
    int rc = note_tree(tracking, user_data, err);
    auto_free char *workdir = realpath(request->workdir, NULL);
    if (rc == 0 && !path_within(workdir ? workdir : request->workdir, tracking->trees[0].root.real))
        rc = note_tree(tracking, request->workdir, err);
    if (rc < 0)
        return rc;
    await_tick(tracking->newest_ns);
    struct wire_reader commit;
    rc = request_send_ready(0);
    if (rc == 0)
        rc = request_await(WORKER_SOCKET_FD, NULL);
    if (rc > 0)
        rc = request_receive(&commit);
    if (rc < 0)
        return failure_describe(err, rc, "wait to scan", request->workdir);
    for (size_t i = 0; rc == 0 && i < tracking->tree_count; i++)
        rc = compare_tree(&tracking->trees[i], err);
    wire_put_u32(&request->result, 0);
    wire_put_u32(&request->result, tracking->truncated);
    return rc;
}

int operation_track(struct request *request, struct error *err)
{
    struct tracking tracking = {.request = request};
    int rc = track(&tracking, err);
    for (size_t i = 0; i < tracking.tree_count; i++) {
        path_free(&tracking.trees[i].root);
        buffer_free(&tracking.trees[i].notes);
    }
    return rc;
}
