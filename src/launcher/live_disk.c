#include "live_disk.h"

#include "disk.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/launcher/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the kernel's own ext4.h, which is not among its public headers on every host. */
#define EXT4_IOC_CHECKPOINT _IOW('f', 43, uint32_t)
enum { CHECKPOINT_DISCARD = 1 };

/* A copy that takes longer than a freeze is not worth the risk of making it twice. */
enum { MAX_UNFROZEN_BYTES = 64 * 1024 * 1024 };

/* Fields of /sys/block/DEVICE/stat, from 0. */
enum { STAT_WRITTEN_SECTORS = 6, STAT_IN_FLIGHT = 8 };

/* Mounting the device again reaches the filesystem that the session has. */
static int open_live(const char *id, const char *device)
{
    auto_close int device_fd = disk_open_device(id, device);
    if (device_fd < 0)
        return device_fd;
    auto_close int mount_fd = mounts_make("ext4", (const char *const[]){"source", device, NULL},
                                          MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return mount_fd < 0 ? mount_fd : fd_open(mount_fd, ".", O_RDONLY | O_DIRECTORY, 0);
}

void live_disk_thaw(const char *id, const char *note)
{
    char device[32] = {0};
    if (readlink(note, device, sizeof(device) - 1) <= 0)
        return;
    auto_close int live_fd = open_live(id, device);
    if (live_fd >= 0)
        (void)ioctl(live_fd, FITHAW, 0);
    (void)unlink(note);
}

/* 0 if the device is busy or does not count. */
static uint64_t sectors_written(const char *device)
{
    auto_free char *path = memory_format("/sys/block/%s", basename(device));
    auto_close int dir_fd = fd_open(AT_FDCWD, path, O_PATH, 0);
    uint64_t counts = 0;
    char text[256];
    if (dir_fd < 0 || fd_read_number(dir_fd, "queue/iostats", NULL, &counts) < 0 || !counts ||
        fd_read_text(dir_fd, "stat", text, sizeof(text)) < 0)
        return 0;
    uint64_t fields[STAT_IN_FLIGHT + 1];
    char *rest = text;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);
    return fields[STAT_IN_FLIGHT] ? 0 : fields[STAT_WRITTEN_SECTORS];
}

/* A freeze waits for three RCU grace periods, which can be longer than all the rest of a fork. If
 * the device gets no write from before the copy until after a further sync, then nothing was dirty
 * and nothing changed, and the copy is as good as a frozen one. Returns 1 if so, and 0 with the
 * targets empty again if not. */
static int copy_if_still(const struct live_copy *copy, int live_fd, int image_fd)
{
    struct stat image;
    uint64_t before = sectors_written(copy->device);
    if (!before || fstat(image_fd, &image) < 0 || image.st_blocks * S_BLKSIZE > MAX_UNFROZEN_BYTES)
        return 0;
    if (disk_copy(image_fd, copy->to_fd, copy->to_be_synced) == 0 &&
        disk_copy(copy->to_fd, copy->twin_fd, false) == 0 && syncfs(live_fd) == 0 &&
        sectors_written(copy->device) == before)
        return 1;
    return ftruncate(copy->to_fd, 0) < 0 || ftruncate(copy->twin_fd, 0) < 0 ? -errno : 0;
}

static int copy_frozen(const struct live_copy *copy, int live_fd, int image_fd)
{
    if (symlink(copy->device, copy->note) < 0 || ioctl(live_fd, FIFREEZE, 0) < 0)
        return -errno;
    int rc = disk_copy(image_fd, copy->to_fd, copy->to_be_synced);
    if (ioctl(live_fd, FITHAW, 0) < 0)
        return -errno;
    (void)unlink(copy->note);
    return rc < 0 || copy->twin_fd < 0 ? rc : disk_copy(copy->to_fd, copy->twin_fd, false);
}

/* Syncing first keeps a freeze, during which the session's writes wait, to little but the copy. */
int live_disk_copy(const struct live_copy *copy)
{
    auto_close int live_fd = open_live(copy->id, copy->device);
    auto_free char *path = disk_path(copy->id);
    auto_close int image_fd = live_fd < 0 ? live_fd : fd_open(AT_FDCWD, path, O_RDONLY, 0);
    if (image_fd < 0 || syncfs(live_fd) < 0)
        return image_fd < 0 ? image_fd : -errno;
    /* The journal's spent blocks, up to 16 MB, become a hole that need not be copied. */
    (void)ioctl(live_fd, EXT4_IOC_CHECKPOINT, &(uint32_t){CHECKPOINT_DISCARD});
    int rc = copy->twin_fd < 0 ? 0 : copy_if_still(copy, live_fd, image_fd);
    if (rc == 0)
        return copy_frozen(copy, live_fd, image_fd);
    return rc < 0 ? rc : 0;
}
