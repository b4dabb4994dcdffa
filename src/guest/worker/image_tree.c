#include "image_tree.h"

#include "content.h"
#include "image_archive.h"
#include "image_path.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

enum { LAST_ID = 65535, NOBODY_ID = 65534 };

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Returns whether it is new. */
static bool remember(void **set, const char *path)
{
    if (tfind(path, set, compare))
        return false;
    if (!tsearch(memory_strdup(path), set, compare))
        abort();
    return true;
}

static void note_upper(struct image_tree *tree, const char *path)
{
    auto_free char *copy = tree->has_lower ? memory_strdup(path) : NULL;
    for (char *slash; copy && (slash = strrchr(copy, '/')) && remember(&tree->upper, copy);)
        *slash = '\0';
}

static int set_time(const char *path, struct timespec time)
{
    return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

static void leave_parent(struct image_tree *tree)
{
    if (tree->parent)
        (void)set_time(tree->parent, tree->parent_time);
    free(take_ptr(&tree->parent));
    free(take_ptr(&tree->parent_name));
}

/* Returns 0 for one that is not there and is not to be made, and otherwise 1. */
static int enter_parent(struct image_tree *tree, const char *name, bool makes, struct error *err)
{
    if (tree->parent_name && strcmp(tree->parent_name, name) == 0)
        return 1;
    leave_parent(tree);
    auto_free char *real = NULL;
    int rc = image_path_resolve(name, &real);
    if (rc < 0)
        return image_path_fail(err, rc, name);
    struct stat status;
    if (lstat(real, &status) < 0 || !S_ISDIR(status.st_mode)) {
        rc = makes ? image_path_make(real, tree->budget, err) : 0;
        if (rc <= 0)
            return rc;
        status.st_mtim.tv_nsec = UTIME_OMIT;
    }
    tree->parent_name = memory_strdup(name);
    tree->parent = take_ptr(&real);
    tree->parent_time = status.st_mtim;
    return 1;
}

/* What goes may be a symlink through which the parent was reached. */
static int clear(struct image_tree *tree, const char *path)
{
    free(take_ptr(&tree->parent_name));
    return tree_remove(AT_FDCWD, path);
}

/* A whiteout hides what earlier layers put there, and nothing of its own layer's, wherever in the
 * layer it stands. */
static int clear_lower(struct image_tree *tree, char *top, bool keeps_top)
{
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    int rc = walk ? 0 : -errno;
    for (FTSENT *item; rc == 0 && walk && (item = fts_read(walk));) {
        bool stays = (keeps_top && item->fts_level == FTS_ROOTLEVEL) ||
                     tfind(item->fts_path, &tree->upper, compare);
        if (stays && item->fts_info == FTS_DP)
            (void)set_time(item->fts_path, item->fts_statp->st_mtim);
        if (stays || item->fts_info == FTS_DP)
            continue;
        (void)fts_set(walk, item, FTS_SKIP);
        rc = clear(tree, item->fts_path);
    }
    if (walk)
        (void)fts_close(walk);
    return rc;
}

static int white_out(struct image_tree *tree, const char *parent, const char *marker,
                     struct error *err)
{
    const char *hidden = marker + strlen(WHITEOUT);
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the whiteout %.1000s/%s names no file",
                            parent, marker);
    int rc = tree->has_lower ? enter_parent(tree, parent, false, err) : 0;
    if (rc <= 0)
        return rc;
    bool is_opaque = strcmp(marker, OPAQUE) == 0;
    auto_free char *path =
        is_opaque ? memory_strdup(tree->parent) : memory_format("%s/%s", tree->parent, hidden);
    rc = clear_lower(tree, path, is_opaque);
    return rc < 0 ? image_path_fail(err, rc, path) : 0;
}

static int write_file(struct image_tree *tree, const char *path, struct archive *tar,
                      int64_t size_bytes, struct error *err)
{
    auto_close int fd = fd_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = fd < 0 ? fd : 0;
    int64_t end = 0;
    while (rc == 0) {
        const void *data = NULL;
        size_t size = 0;
        la_int64_t offset = 0;
        int state = archive_read_data_block(tar, &data, &size, &offset);
        if (state == ARCHIVE_EOF)
            break;
        if (state != ARCHIVE_OK)
            return image_archive_refuse(tar, err);
        if (image_budget_claim(tree->budget, size, err) < 0)
            return -ENOSPC;
        rc = offset != end && lseek(fd, offset, SEEK_SET) < 0 ? -errno
                                                              : content_write(fd, data, size);
        end = size ? offset + (int64_t)size : -1;
    }
    if (rc == 0 && end != size_bytes && ftruncate(fd, size_bytes) < 0)
        rc = -errno;
    return rc < 0 ? image_path_fail(err, rc, path) : 0;
}

static bool fits(int64_t id)
{
    return id >= 0 && id <= LAST_ID;
}

/* The owner first, since changing it clears the setuid bit. */
static int set_attributes(struct image_tree *tree, const char *path, struct archive_entry *entry,
                          struct error *err)
{
    int64_t uid = archive_entry_uid(entry);
    int64_t gid = archive_entry_gid(entry);
    struct timespec time = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    tree->disowned_count += !fits(uid) || !fits(gid);
    if (lchown(path, fits(uid) ? (uid_t)uid : NOBODY_ID, fits(gid) ? (gid_t)gid : NOBODY_ID) < 0 ||
        (archive_entry_filetype(entry) != AE_IFLNK && chmod(path, archive_entry_perm(entry)) < 0) ||
        set_time(path, time) < 0)
        return image_path_fail(err, -errno, path);
    return 0;
}

static int refuse_escape(const char *name, struct error *err)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "the path %.1000s leads out of the image",
                        name);
}

/* Cuts a clean name in two, and returns its last part. */
static const char *split(char *name, const char **parent)
{
    char *slash = strrchr(name, '/');
    *parent = slash ? name : "";
    if (slash)
        *slash = '\0';
    return slash ? slash + 1 : name;
}

static int make_link(struct image_tree *tree, const char *path, const char *target,
                     struct error *err)
{
    auto_free char *name = image_path_clean(target);
    auto_free char *real = NULL;
    const char *parent = NULL;
    if (!name)
        return refuse_escape(target, err);
    const char *last = split(name, &parent);
    int rc = image_path_resolve(parent, &real);
    auto_free char *source = rc < 0 ? NULL : memory_format("%s/%s", real, last);
    if (source && strcmp(source, path) == 0)
        return 0;
    if (source && link(source, path) < 0)
        rc = -errno;
    /* What is cleared may have held the source, and then nothing is found to link to. */
    if (source && rc == -EEXIST && (rc = clear(tree, path)) == 0 && link(source, path) < 0)
        rc = -errno;
    if (source && rc == -ENOENT && tfind(source, &tree->skipped, compare))
        return 0;
    auto_free char *what =
        rc < 0 ? memory_format("%.400s a hard link to %.400s", path, target) : NULL;
    return rc < 0 ? image_path_fail(err, rc, what) : 0;
}

static int make(struct image_tree *tree, const char *path, struct archive *tar,
                struct archive_entry *entry, struct error *err)
{
    mode_t type = archive_entry_filetype(entry);
    const char *target = archive_entry_symlink(entry);
    struct stat old;
    bool exists = lstat(path, &old) == 0;
    if (exists && type == AE_IFDIR && S_ISDIR(old.st_mode))
        return set_attributes(tree, path, entry, err);
    int rc = exists ? clear(tree, path) : 0;
    if (rc < 0)
        return image_path_fail(err, rc, path);
    if (type == AE_IFREG) {
        rc = write_file(tree, path, tar, archive_entry_size(entry), err);
    } else if (type == AE_IFDIR || type == AE_IFLNK || type == AE_IFIFO) {
        rc = type == AE_IFDIR   ? mkdir(path, 0700)
             : type == AE_IFLNK ? symlink(target ? target : "", path)
                                : mkfifo(path, 0600);
        rc = rc < 0 ? image_path_fail(err, -errno, path) : 0;
    } else {
        tree->skipped_count += remember(&tree->skipped, path);
        return 0;
    }
    return rc < 0 ? rc : set_attributes(tree, path, entry, err);
}

int image_tree_add(struct image_tree *tree, struct archive *tar, struct archive_entry *entry,
                   struct error *err)
{
    auto_free char *name = image_path_clean(archive_entry_pathname(entry));
    if (!name)
        return refuse_escape(archive_entry_pathname(entry), err);
    if (image_budget_count_entry(tree->budget, err) < 0)
        return -EFBIG;
    /* A session's / has the attributes of its own disk. */
    if (!*name)
        return 0;
    const char *parent = NULL;
    const char *last = split(name, &parent);
    if (strncmp(last, WHITEOUT, strlen(WHITEOUT)) == 0)
        return white_out(tree, parent, last, err);
    if (enter_parent(tree, parent, true, err) < 0)
        return -EINVAL;
    auto_free char *path = memory_format("%s/%s", tree->parent, last);
    const char *target = archive_entry_hardlink(entry);
    note_upper(tree, path);
    return target ? make_link(tree, path, target, err) : make(tree, path, tar, entry, err);
}

void image_tree_end_layer(struct image_tree *tree)
{
    leave_parent(tree);
    tdestroy(take_ptr(&tree->upper), free);
    tree->has_lower = true;
}

void image_tree_free(struct image_tree *tree)
{
    image_tree_end_layer(tree);
    tdestroy(take_ptr(&tree->skipped), free);
}

uint64_t image_tree_measure(void)
{
    uint64_t size_bytes = 0;
    FTS *walk = fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return 0;
    for (const FTSENT *item; (item = fts_read(walk));)
        if (item->fts_info == FTS_D || item->fts_info == FTS_F)
            size_bytes += (uint64_t)item->fts_statp->st_blocks * S_BLKSIZE /
                          (item->fts_info == FTS_F ? item->fts_statp->st_nlink : 1);
    (void)fts_close(walk);
    return size_bytes;
}
