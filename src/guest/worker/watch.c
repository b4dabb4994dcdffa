/* Turns inotify's events into the API's, on standard output. While that pipe is full the events
 * wait in the kernel's queue, and if that overflows the watch fails: none is lost in silence. */
#include "content.h"
#include "entry.h"
#include "failure.h"
#include "operations.h"
#include "path.h"
#include "replace.h"
#include "walk.h"
#include "watched.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    BATCH_BYTES = 16 * 1024,
    /* The two halves of a rename are queued one after the other, but not in one step. */
    SECOND_HALF_NS = 20 * 1000 * 1000,
};

#define NO_DEPTH SIZE_MAX

struct watch {
    const struct request *request;
    const struct path *place;
    struct watched watched;
    const char *root;
    int root_number;
    bool is_file; /* Then its directory is watched, so that the watch outlives a replacement. */
    bool recursive;
    bool with_entries;
    unsigned open_questions; /* The loop waits to hear so many times that all is reported. */
    bool started;
    bool ended;
    struct buffer out;

    /* The first half of a rename, until the next event shows whether the second was in sight. */
    char *departed;
    uint32_t departed_cookie;
    bool departed_is_directory;
    char *arrived; /* Set if the last event was a second half with no first. */

    /* What a scan has reported, and the kernel's queue may yet report too. It is forgotten when a
     * directory goes or moves, as its paths may then come to name other files. */
    struct map scanned;
    struct buffer scanned_paths;
    size_t new_depth; /* In a scan, that of the highest directory that was not watched before. */
    bool takes_all_for_new;
};

static int flush(struct watch *watch, struct error *err)
{
    int rc = content_write(STDOUT_FILENO, watch->out.data, watch->out.size);
    buffer_truncate(&watch->out, 0);
    return rc < 0 ? failure_describe(err, rc, "watch", watch->root) : 0;
}

static const char *shown_path(const struct watch *watch, const char *path)
{
    return path && watch->request->detailed ? path_within(path, watch->root) : path;
}

/* What has the name of a file that has gone is another file. */
static void put_entry(struct watch *watch, enum worker_event type, const char *path)
{
    struct walk_item item = {AT_FDCWD, path, path, shown_path(watch, path)};
    bool has_entry = watch->with_entries && type != WORKER_EVENT_DELETED &&
                     type != WORKER_EVENT_MOVED_OUT && lstat(path, &item.status) == 0;
    wire_put_u32(&watch->out, has_entry);
    if (has_entry)
        entry_put(watch->request, watch->place, &item, &watch->out);
}

static int emit(struct watch *watch, enum worker_event type, const char *path, const char *from,
                bool is_directory, struct error *err)
{
    if (strlen(path) >= PATH_MAX || (from && strlen(from) >= PATH_MAX))
        return failure_describe(err, -ENAMETOOLONG, "watch all beneath", watch->root);
    wire_put_u32(&watch->out, type);
    wire_put_string(&watch->out, shown_path(watch, path));
    wire_put_string(&watch->out, shown_path(watch, from));
    wire_put_u32(&watch->out, is_directory);
    if (watch->request->detailed)
        put_entry(watch, type, path);
    return watch->out.size < BATCH_BYTES ? 0 : flush(watch, err);
}

static bool unmark_scanned(struct watch *watch, const char *path)
{
    bool was_scanned = map_get(&watch->scanned, path);
    if (was_scanned)
        map_remove(&watch->scanned, path);
    return was_scanned;
}

static void unmark_all(struct watch *watch)
{
    const struct buffer *paths = &watch->scanned_paths;
    for (size_t at = 0; at < paths->size; at += strlen(paths->data + at) + 1)
        (void)unmark_scanned(watch, paths->data + at);
    buffer_free(&watch->scanned_paths);
}

/* A directory is watched before it is read, so what is made in it meanwhile cannot be missed. */
static int on_scanned(void *context, const struct walk_item *item, struct error *err)
{
    struct watch *watch = context;
    bool is_directory = S_ISDIR(item->status.st_mode);
    if (item->depth && replace_is_temporary(item->path))
        return WALK_NEXT;
    if (item->depth <= watch->new_depth) {
        watch->new_depth = NO_DEPTH;
    } else if (watch->started && !map_get(&watch->scanned, item->path)) {
        map_put(&watch->scanned, item->path, watch);
        buffer_append(&watch->scanned_paths, item->path, strlen(item->path) + 1);
        bool was_written =
            watch->request->detailed && S_ISREG(item->status.st_mode) && item->status.st_size;
        if (emit(watch, WORKER_EVENT_CREATED, item->path, NULL, is_directory, err) < 0 ||
            (was_written && emit(watch, WORKER_EVENT_MODIFIED, item->path, NULL, false, err) < 0))
            return -EINVAL;
    }
    if (!is_directory)
        return WALK_NEXT;
    bool is_new = false;
    int rc = watched_add(&watch->watched, item->path, &is_new, err);
    if (rc < 0)
        return err->code == ERROR_NOT_FOUND || err->code == ERROR_FORBIDDEN ? WALK_NEXT : rc;
    if ((is_new || watch->takes_all_for_new) && watch->new_depth == NO_DEPTH)
        watch->new_depth = item->depth;
    return WALK_DESCEND;
}

/* Watches the directories at and beneath `path`, and reports what the new ones hold. One that
 * `is_new` to the client may be watched already, if a scan for an earlier one of its name met it.
 */
static int scan(struct watch *watch, const char *path, bool is_new, struct error *err)
{
    static const struct walk_options options = {.on_item = on_scanned, .skip_forbidden = true};
    int rc = watch->recursive ? -ESTALE : 0;
    /* That is the walk's word for a directory that moved while it was inside. The next walk cannot
     * tell which directories were new, so it takes all for new rather than miss what one holds. */
    for (watch->takes_all_for_new = is_new; rc == -ESTALE; watch->takes_all_for_new = true) {
        watch->new_depth = NO_DEPTH;
        rc = walk_tree(path, &options, watch, err);
    }
    /* If it has gone or moved already, an event that says so is on its way. */
    return rc < 0 && err->code != ERROR_NOT_FOUND && err->code != ERROR_FORBIDDEN ? rc : 0;
}

static bool is_shown(const struct watch *watch, const char *path)
{
    return watch->is_file ? strcmp(path, watch->root) == 0
                          : strcmp(path, watch->root) == 0 || !replace_is_temporary(path);
}

static int report(struct watch *watch, enum worker_event type, const char *path, bool is_directory,
                  struct error *err)
{
    if (!is_shown(watch, path))
        return 0;
    bool is_repeat = type != WORKER_EVENT_MODIFIED && unmark_scanned(watch, path) &&
                     type == WORKER_EVENT_CREATED;
    int rc = is_repeat ? 0 : emit(watch, type, path, NULL, is_directory, err);
    if (rc < 0 || !is_directory)
        return rc;
    if (type == WORKER_EVENT_CREATED)
        return scan(watch, path, !is_repeat, err);
    unmark_all(watch);
    return 0;
}

static enum worker_event departure(const struct watch *watch)
{
    return watch->request->detailed ? WORKER_EVENT_MOVED_OUT : WORKER_EVENT_DELETED;
}

static int report_departure(struct watch *watch, struct error *err)
{
    auto_free char *path = take_ptr(&watch->departed);
    if (!path)
        return 0;
    if (watch->departed_is_directory)
        (void)watched_move(&watch->watched, path, NULL);
    return report(watch, departure(watch), path, watch->departed_is_directory, err);
}

static int report_move(struct watch *watch, const char *to, struct error *err)
{
    bool is_directory = watch->departed_is_directory;
    if (!is_shown(watch, to))
        return report_departure(watch, err);
    auto_free char *from = take_ptr(&watch->departed);
    /* This is how a file call, or an editor, writes over a file. */
    if (!is_shown(watch, from))
        return report(watch, is_directory ? WORKER_EVENT_CREATED : WORKER_EVENT_MODIFIED, to,
                      is_directory, err);
    (void)unmark_scanned(watch, from);
    int rc = emit(watch, WORKER_EVENT_MOVED, to, from, is_directory, err);
    if (rc < 0 || !is_directory)
        return rc;
    unmark_all(watch);
    bool was_watched = watched_move(&watch->watched, from, to);
    /* It may have moved before there was time to watch all of it. */
    return scan(watch, to, !was_watched, err);
}

/* The kernel reports a file that has no name yet under "#" and its inode's number. */
static bool is_nameless(const struct inotify_event *event, const char *path)
{
    uint64_t inode = 0;
    return event->name[0] == '#' && number_parse(event->name + 1, &inode) == 0 &&
           access(path, F_OK) < 0;
}

static int handle_child(struct watch *watch, const struct inotify_event *event, const char *path,
                        struct error *err)
{
    bool is_directory = event->mask & IN_ISDIR;
    auto_free char *arrived = take_ptr(&watch->arrived);
    if (event->mask & IN_MOVED_FROM) {
        /* An exchange shows as the new file's arrival and then the old one's departure. */
        if (arrived && strcmp(arrived, path) == 0 && access(path, F_OK) == 0)
            return 0;
        watch->departed = memory_strdup(path);
        watch->departed_cookie = event->cookie;
        watch->departed_is_directory = is_directory;
        return 0;
    }
    if (event->mask & IN_MOVED_TO && watch->departed)
        return report_move(watch, path, err);
    if (event->mask & IN_MOVED_TO && !is_directory)
        watch->arrived = memory_strdup(path);
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return report(watch, WORKER_EVENT_CREATED, path, is_directory, err);
    if (event->mask & IN_DELETE)
        return report(watch, WORKER_EVENT_DELETED, path, is_directory, err);
    if (!is_shown(watch, path) || is_nameless(event, path))
        return 0;
    int rc = 0;
    if (watch->request->detailed && event->mask & IN_ATTRIB)
        rc = emit(watch, WORKER_EVENT_ATTRIBUTES, path, NULL, is_directory, err);
    if (rc == 0 && !is_directory && (!watch->request->detailed || event->mask & IN_MODIFY))
        rc = emit(watch, WORKER_EVENT_MODIFIED, path, NULL, false, err);
    /* A new mode may have opened a directory to the user. */
    return rc == 0 && is_directory ? scan(watch, path, false, err) : rc;
}

static int handle(struct watch *watch, const struct inotify_event *event, struct error *err)
{
    bool is_second_half = event->mask & IN_MOVED_TO && event->cookie == watch->departed_cookie;
    int rc = is_second_half ? 0 : report_departure(watch, err);
    if (rc < 0)
        return rc;
    if (event->mask & IN_Q_OVERFLOW)
        return error_hint(
            err,
            error_refuse(err, ERROR_UNAVAILABLE,
                         "changes came faster than they were read, and some are lost"),
            "Start a new watch, and then list the files.");
    if (event->wd == watch->root_number &&
        event->mask & (IN_DELETE_SELF | IN_MOVE_SELF | IN_IGNORED)) {
        watch->ended = true;
        enum worker_event type =
            event->mask & IN_MOVE_SELF ? departure(watch) : WORKER_EVENT_DELETED;
        return watch->is_file && event->mask & IN_DELETE_SELF
                   ? 0
                   : report(watch, type, watch->root, !watch->is_file, err);
    }
    if (event->mask & IN_IGNORED)
        watched_forget(&watch->watched, event->wd);
    const char *directory = watched_path(&watch->watched, event->wd);
    if (!directory || !event->len)
        return 0;
    auto_free char *path = path_join(directory, event->name);
    return handle_child(watch, event, path, err);
}

static int await_events(struct watch *watch, struct error *err)
{
    static const struct timespec second_half = {.tv_nsec = SECOND_HALF_NS};
    if (watch->open_questions && !watch->departed) {
        watch->open_questions--;
        return emit(watch, WORKER_EVENT_CAUGHT_UP, watch->root, NULL, true, err);
    }
    int rc = request_await_or_message(watch->watched.fd, watch->departed ? &second_half : NULL);
    watch->open_questions += rc == 2;
    if (rc < 0)
        return failure_describe(err, rc, "watch", watch->root);
    return rc == 0 ? report_departure(watch, err) : 0;
}

static int relay_batch(struct watch *watch, struct error *err)
{
    static char batch[BATCH_BYTES] __attribute__((aligned(__alignof__(struct inotify_event))));
    ssize_t got = read(watch->watched.fd, batch, sizeof(batch));
    if (got < 0 && errno != EAGAIN)
        return failure_describe(err, -errno, "watch", watch->root);
    if (got < 0) {
        unmark_all(watch);
        return await_events(watch, err);
    }
    int rc = 0;
    for (const char *at = batch; rc == 0 && !watch->ended && at < batch + got;) {
        const struct inotify_event *event = (const struct inotify_event *)at;
        at += sizeof(*event) + event->len;
        rc = handle(watch, event, err);
    }
    return rc;
}

static int begin(struct watch *watch, struct error *err)
{
    struct stat status;
    bool is_new = false;
    /* The kernel tells of a directory's deletion only once no process is in it. */
    if (stat(watch->root, &status) < 0 || chdir("/") < 0)
        return failure_describe(err, -errno, "watch", watch->root);
    watch->is_file = !S_ISDIR(status.st_mode);
    if (watch->is_file && watch->request->detailed)
        return failure_wrong_type(err, ERROR_INVALID_ARGUMENT, "watch", watch->root, status.st_mode,
                                  S_IFDIR);
    watch->recursive &= !watch->is_file;
    auto_free char *parent = path_parent(watch->root);
    watch->root_number =
        watched_add(&watch->watched, watch->is_file ? parent : watch->root, &is_new, err);
    if (watch->root_number < 0 || scan(watch, watch->root, false, err) < 0)
        return -EINVAL;
    watch->started = true;
    int rc = request_send_ready(0);
    return rc < 0 ? failure_describe(err, rc, "watch", watch->root)
                  : emit(watch, WORKER_EVENT_START, watch->root, NULL, !watch->is_file, err);
}

int operation_watch(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    auto_path struct path root = {0};
    int rc = path_resolve(request, text, PATH_FOLLOW_LAST, &root, err);
    if (rc < 0)
        return rc;
    struct watch watch = {request, &root, .root = root.real};
    watch.recursive = wire_get_u32(&request->fields);
    watch.with_entries = wire_get_u32(&request->fields);
    rc = watched_open(&watch.watched, err);
    if (rc == 0)
        rc = begin(&watch, err);
    while (rc == 0 && (rc = flush(&watch, err)) == 0 && !watch.ended)
        rc = relay_batch(&watch, err);
    /* The events that came before a failure. */
    (void)content_write(STDOUT_FILENO, watch.out.data, watch.out.size);
    unmark_all(&watch);
    watched_close(&watch.watched);
    buffer_free(&watch.out);
    free(watch.departed);
    free(watch.arrived);
    return rc;
}
