#include "extras.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/launcher/mounts.h"
#include "images.h"
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    READ_ONLY = INERT | MOUNT_ATTR_RDONLY,
};

static int open_or_make(int dir_fd, const char *name, mode_t type)
{
    int rc = S_ISDIR(type) ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG | 0644, 0);
    int cause = rc < 0 && errno != EEXIST ? -errno : -ENOENT;
    auto_close int fd = fd_open_beneath(dir_fd, name, O_PATH | (S_ISDIR(type) ? O_DIRECTORY : 0));
    struct stat found;
    if (fd >= 0 && !S_ISDIR(type) && fstat(fd, &found) == 0 && S_ISDIR(found.st_mode))
        return -EISDIR;
    return fd == -ENOENT ? cause : take_fd(&fd);
}

/* The session's root may have put something else where a mount goes. That is moved aside, or the
 * session could never start again. */
static int open_step(int dir_fd, const char *name, mode_t type, bool may_move)
{
    int fd = open_or_make(dir_fd, name, type);
    if (!may_move || (fd != -ELOOP && fd != -ENOTDIR && fd != -EISDIR))
        return fd;
    char suffix[ID_SIZE];
    id_make(suffix, "moved");
    auto_free char *aside = memory_format("%.200s.%s", name, suffix);
    return renameat(dir_fd, name, dir_fd, aside) < 0 ? -errno : open_or_make(dir_fd, name, type);
}

/* Whether the session's own disk has the first `length` bytes of the path. */
static bool is_its_own(const struct root_plan *plan, const char *path, size_t length)
{
    auto_free char *upper = memory_format("upper%.*s", (int)length, path);
    auto_close int fd = fd_open_beneath(plan->disk_mount_fd, upper, O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

static int make_point(const struct root_plan *plan, int root_fd, const char *path, mode_t type)
{
    auto_free char *copy = memory_strdup(path);
    auto_close int fd = -1;
    char *rest = copy + 1;
    for (const char *name; (name = strsep(&rest, "/"));) {
        bool may_move = is_its_own(plan, path, (size_t)(name - copy) + strlen(name));
        int next = open_step(fd < 0 ? root_fd : fd, name, rest ? S_IFDIR : type, may_move);
        fd_close(&fd);
        if (next < 0)
            return next;
        fd = next;
    }
    return 0;
}

static int place(const struct root_plan *plan, int mount_fd, int root_fd, const char *path)
{
    struct stat top;
    if (fstat(mount_fd, &top) < 0)
        return -errno;
    root_act_as(plan->disk->root_id);
    int rc = make_point(plan, root_fd, path, top.st_mode);
    root_act_as(0);
    return rc < 0 ? rc : mounts_attach(mount_fd, root_fd, path + 1);
}

static bool is_allowed(const char *source)
{
    auto_buffer struct buffer list = {0};
    auto_close int fd = fd_open(AT_FDCWD, STATE_MOUNTS, O_RDONLY, 0);
    if (fd < 0 || fd_read_all(fd, &list, SIZE_MAX) < 0)
        return false;
    for (size_t at = 0; at < list.size; at += strlen(list.data + at) + 1)
        if (strcmp(list.data + at, source) == 0)
            return true;
    return false;
}

static int attach_host(const struct root_plan *plan, int root_fd, const struct view_mount *mount,
                       struct error *err)
{
    if (!is_allowed(mount->source))
        return error_refuse(err, ERROR_CONFLICT, "no template mounts %s any more", mount->source);
    auto_close int fd = mounts_clone(mount->source, READ_ONLY);
    int rc = fd < 0 ? fd : place(plan, fd, root_fd, mount->target);
    if (rc == 0)
        return 0;
    (void)error_set(err, rc, "mount the host's %s at %s", mount->source, mount->target);
    if (rc == -ENOENT || rc == -ELOOP || rc == -ENOTDIR || rc == -EISDIR || rc == -EROFS ||
        rc == -EINVAL)
        err->code = ERROR_CONFLICT;
    if (fd == -ENOENT)
        return error_hint(err, rc, "The template's source is missing on the host.");
    return rc == -ELOOP ? error_hint(err, rc, "No part of a target may be a symlink.") : rc;
}

static int attach_skill(int skills_fd, const struct view_mount *mount)
{
    auto_free char *path = memory_format(STATE_SKILLS "/%s", mount->source);
    auto_close int source_fd = fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    auto_close int fd = source_fd < 0 ? source_fd : mounts_clone_open(source_fd, READ_ONLY);
    if (fd < 0 || mkdirat(skills_fd, mount->target, 0755) < 0)
        return fd < 0 ? fd : -errno;
    return mounts_attach(fd, skills_fd, mount->target);
}

/* On a tmpfs, so that their mount points are not on the disk, and not in its snapshots. It belongs
 * to the host's root, so nothing in the session can write there. */
static int attach_skills(const struct root_plan *plan, int root_fd, struct error *err)
{
    static const char *const options[] = {"mode", "755", "size", "4k", NULL};
    const struct view *view = plan->view;
    auto_close int fd = mounts_make("tmpfs", options, INERT);
    int rc = fd < 0 ? fd : place(plan, fd, root_fd, VIEW_SKILLS_PATH);
    if (rc < 0)
        return error_set(err, rc, "mount " VIEW_SKILLS_PATH);
    for (size_t i = 0; i < view->skill_count; i++)
        if ((rc = attach_skill(fd, &view->skills[i])) < 0)
            return error_set(err, rc, "mount the skill %s", view->skills[i].target);
    return 0;
}

static int attach_draft(const struct root_plan *plan, int root_fd, struct error *err)
{
    auto_close int draft_fd = images_open_draft(plan->id, err);
    if (draft_fd < 0)
        return draft_fd;
    auto_close int fd = mounts_clone_open(draft_fd, INERT | MOUNT_ATTR_NOEXEC);
    int rc = fd < 0 ? fd : mounts_idmap(fd, plan->user_namespace_fd);
    if (rc == 0)
        rc = place(plan, fd, root_fd, VIEW_DRAFT_PATH);
    return rc < 0 ? error_set(err, rc, "mount the directory to unpack the image in") : 0;
}

static int attach_volume(const struct root_plan *plan, int root_fd, struct error *err)
{
    root_act_as(plan->disk->root_id);
    int rc = make_point(plan, root_fd, VIEW_VOLUME_PATH, S_IFDIR);
    if (rc == 0 && plan->view->serves_volume)
        rc = make_point(plan, root_fd, VIEW_VOLUME_STATE_PATH, S_IFDIR);
    root_act_as(0);
    if (rc == 0)
        return volume_mount(plan, root_fd, err);
    (void)error_set(err, rc, "make " VIEW_VOLUME_PATH " for the volume");
    err->code = ERROR_CONFLICT;
    return rc;
}

int extras_attach(const struct root_plan *plan, int root_fd, struct error *err)
{
    const struct view *view = plan->view;
    int rc = 0;
    for (size_t i = 0; i < view->mount_count && rc == 0; i++)
        rc = attach_host(plan, root_fd, &view->mounts[i], err);
    if (rc == 0 && view->skill_count)
        rc = attach_skills(plan, root_fd, err);
    if (rc == 0 && view->volume)
        rc = attach_volume(plan, root_fd, err);
    return rc == 0 && view->has_draft ? attach_draft(plan, root_fd, err) : rc;
}
