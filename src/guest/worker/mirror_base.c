/* The base is kept on the volume's own disk, so that a backup or a power cut leaves the two in
 * step. It is written over a spare file whose blocks are reserved, since a session may fill the
 * disk. */
#include "mirror.h"

#include "failure.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define BASE "s3-base"
#define SPARE "s3-spare"

enum { FORMAT = 1, MAX_BYTES = 512 * 1024 * 1024, SLACK_BYTES = 128 * 1024 };

static struct version get_version(struct wire_reader *reader)
{
    struct version version = {0};
    (void)snprintf(version.text, sizeof(version.text), "%s", wire_get_string(reader));
    return version;
}

void mirror_forget_base(struct mirror *mirror)
{
    for (size_t i = 0; i < mirror->objects.count; i++) {
        struct object *object = mirror->objects.at[i];
        object->base_here = object->base_there = object->sending = (struct version){0};
        object->base_stamp = 0;
    }
    mirror->base_marker = (struct version){0};
}

int mirror_load_base(struct mirror *mirror, struct error *err)
{
    auto_buffer struct buffer bytes = {0};
    auto_close int fd = fd_open(mirror->state_fd, BASE, O_RDONLY | O_NOFOLLOW, 0);
    int rc = fd < 0 ? fd : fd_read_all(fd, &bytes, MAX_BYTES);
    if (rc < 0)
        return rc == -ENOENT ? 0 : error_set(err, rc, "read the volume's record of S3");
    struct wire_reader reader = wire_read(buffer_text(&bytes), bytes.size);
    mirror->base_marker = get_version(&reader);
    while (reader.type == FORMAT && wire_get_u32(&reader)) {
        const char *key = wire_get_string(&reader);
        const char *path = wire_get_string(&reader);
        struct object *object = mirror_object(mirror, key, path);
        object->base_here = get_version(&reader);
        object->base_there = get_version(&reader);
        object->sending = get_version(&reader);
        object->base_stamp = wire_get_u64(&reader);
    }
    /* With no base, nothing is removed on either side. */
    if (reader.failed || reader.type != FORMAT)
        mirror_forget_base(mirror);
    return 0;
}

static struct buffer encode(const struct mirror *mirror)
{
    struct buffer bytes = {0};
    wire_begin(&bytes, FORMAT, 0);
    wire_put_string(&bytes, mirror->marker.text);
    for (size_t i = 0; i < mirror->objects.count; i++) {
        const struct object *object = mirror->objects.at[i];
        if (!object->base_there.text[0] && !object->sending.text[0])
            continue;
        wire_put_u32(&bytes, 1);
        wire_put_string(&bytes, object->key);
        wire_put_string(&bytes, object->path);
        wire_put_string(&bytes, object->base_here.text);
        wire_put_string(&bytes, object->base_there.text);
        wire_put_string(&bytes, object->sending.text);
        wire_put_u64(&bytes, object->base_stamp);
    }
    wire_put_u32(&bytes, 0);
    return bytes;
}

static int replace(int dir_fd, const struct buffer *bytes)
{
    auto_close int fd = fd_open(dir_fd, SPARE, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    auto_close int old_fd = fd_open(dir_fd, BASE, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    if (fd < 0 || old_fd < 0)
        return fd < 0 ? fd : old_fd;
    int rc = fd_write_all(fd, bytes->data, bytes->size);
    if (rc < 0)
        return rc;
    off_t room_bytes = (off_t)(bytes->size + bytes->size / 2 + SLACK_BYTES);
    (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, room_bytes);
    (void)fallocate(old_fd, FALLOC_FL_KEEP_SIZE, 0, room_bytes);
    if (syncfs(fd) < 0 || renameat2(dir_fd, SPARE, dir_fd, BASE, RENAME_EXCHANGE) < 0 ||
        fsync(dir_fd) < 0)
        return -errno;
    return 0;
}

int mirror_save_base(struct mirror *mirror, struct error *err)
{
    auto_buffer struct buffer bytes = encode(mirror);
    int rc = replace(mirror->state_fd, &bytes);
    return rc < 0 ? failure_describe(err, rc, "write", "the volume's record of S3") : 0;
}
