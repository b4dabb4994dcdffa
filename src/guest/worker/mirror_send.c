/* From the volume to S3. Each file is copied to the stage first, so that rclone gets bytes that
 * hold still, and their version is known before they leave. */
#include "mirror.h"

#include "failure.h"

#include "hutch/base/fd.h"
#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* In this order, so that S3 has a new place for a file before it loses the old one. */
enum round {
    ROUND_ASIDE,    /* The other side of a conflict. */
    ROUND_BLOCKING, /* Removals that cannot wait: not every store can hold both "a" and "a/b". */
    ROUND_CHANGED,
    ROUND_REMOVED,
    ROUND_COUNT,
};

static enum round round_of(const struct mirror *mirror, const struct object *object)
{
    enum step step = object_step(object);
    if (step == STEP_SEND && object->stamp)
        return strstr(object->path, MIRROR_ASIDE) ? ROUND_ASIDE : ROUND_CHANGED;
    if (step != STEP_REMOVE_THERE)
        return ROUND_COUNT;
    return object->is_file && mirror_is_blocked(mirror, object->path) ? ROUND_BLOCKING
                                                                      : ROUND_REMOVED;
}

static int create_staged(int stage_fd, const char *key)
{
    auto_free char *path = memory_strdup(key);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        (void)mkdirat(stage_fd, path, 0700);
        *slash = '/';
    }
    return fd_open(stage_fd, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

static int stage_bytes(int stage_fd, const char *key, const void *data, size_t size)
{
    auto_close int fd = create_staged(stage_fd, key);
    return fd < 0 ? fd : fd_write_all(fd, data, size);
}

/* Another file may have taken the name since the scan, and must not be cut at the old one's size.
 */
static int stage_file(struct mirror *mirror, int stage_fd, struct object *object)
{
    struct stat status;
    auto_close int fd = fd_open_beneath(mirror->root_fd, object->path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fd < 0 ? fd : -ENOENT;
    uint64_t size_bytes = (uint64_t)status.st_size;
    if (size_bytes > object->size_here &&
        !mirror_claim(mirror, object->path, size_bytes - object->size_here))
        return 0;
    auto_close int copy_fd = create_staged(stage_fd, object->key);
    if (copy_fd < 0)
        return copy_fd;
    int rc = version_of_file(fd, size_bytes, copy_fd, &object->sending);
    (void)futimens(copy_fd, (const struct timespec[]){status.st_mtim, status.st_mtim});
    return rc;
}

static int stage(struct mirror *mirror, int stage_fd, struct object *object, struct error *err)
{
    object->sending = object->is_file ? (struct version){0} : object->here;
    int rc = object->is_file
                 ? stage_file(mirror, stage_fd, object)
                 : stage_bytes(stage_fd, object->key, object->text.data, object->text.size);
    bool has_gone = rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP || rc == -ENXIO;
    return rc < 0 && !has_gone ? failure_describe(err, rc, "stage", object->path) : 0;
}

static int upload(struct mirror *mirror, struct error *err)
{
    return mirror_rclone(
        mirror, "send to", NULL,
        (const char *[]){"copy", "--no-check-dest", MIRROR_STAGE, mirror->place, NULL}, err);
}

static int send_batch(struct mirror *mirror, const struct objects *batch, struct error *err)
{
    auto_close int stage_fd = mirror_open_stage(err);
    int rc = stage_fd;
    for (size_t i = 0; rc >= 0 && i < batch->count; i++)
        rc = stage(mirror, stage_fd, batch->at[i], err);
    if (rc < 0)
        return rc;
    /* A full disk must not keep the files from going. */
    (void)mirror_save_base(mirror, err);
    rc = upload(mirror, err);
    for (size_t i = 0; rc == 0 && i < batch->count; i++) {
        struct object *object = batch->at[i];
        if (!object->sending.text[0])
            continue;
        object->here = object->there = object->sending;
        object_settle(object);
        mirror->counts[MIRROR_SENT] += object->is_file;
    }
    return rc;
}

static int remove_batch(struct mirror *mirror, const struct objects *batch, struct error *err)
{
    int rc = mirror_rclone(mirror, "remove from", batch,
                           (const char *[]){"delete", mirror->place, NULL}, err);
    for (size_t i = 0; rc == 0 && i < batch->count; i++) {
        batch->at[i]->there = (struct version){0};
        batch->at[i]->stamp = 0;
        object_settle(batch->at[i]);
        mirror->counts[MIRROR_REMOVED] += batch->at[i]->is_file;
    }
    return rc;
}

static int send_marker(struct mirror *mirror, struct error *err)
{
    char id[ID_SIZE];
    id_make(id, "copy");
    auto_close int stage_fd = mirror_open_stage(err);
    if (stage_fd < 0)
        return stage_fd;
    int rc = stage_bytes(stage_fd, MIRROR_MARKER, id, strlen(id));
    rc = rc < 0 ? error_set(err, rc, "stage the copy's id") : upload(mirror, err);
    if (rc == 0)
        mirror_set_marker(mirror, version_of_bytes(id, strlen(id)));
    return rc;
}

int mirror_send(struct mirror *mirror, struct error *err)
{
    int rc = mirror->marker.text[0] || !mirror->objects.count ? 0 : send_marker(mirror, err);
    for (enum round round = 0; rc == 0 && round < ROUND_COUNT; round++) {
        bool sends = round == ROUND_ASIDE || round == ROUND_CHANGED;
        auto_objects struct objects due = {0};
        for (size_t i = 0; i < mirror->objects.count; i++)
            if (round_of(mirror, mirror->objects.at[i]) == round)
                objects_add(&due, mirror->objects.at[i]);
        for (size_t next = 0; rc == 0 && next < due.count;) {
            struct objects batch = objects_batch(&due, &next, true);
            rc = (sends ? send_batch : remove_batch)(mirror, &batch, err);
        }
    }
    return rc;
}
