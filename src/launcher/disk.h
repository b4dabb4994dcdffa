/* A session's disk: a sparse ext4 image in the state directory, on a loop device.
 *
 * The image is locked for as long as it is attached, and the device detaches itself when its last
 * user goes, so a crash at any point leaves nothing to undo. Only the kernel ever writes the image,
 * so mounting it parses nothing that a session chose. */
#pragma once

#include "hutch/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A session's host ids follow from its loop device's number, which no other session on the host
 * has, whichever daemon made it. They stay below 2^31. */
enum { ID_RANGE_FIRST = 0x40000000, ID_RANGE_SIZE = 65536, ID_RANGE_COUNT = 16384 };

struct disk {
    int device_fd;
    char device[32];
    uid_t root_id;
};

/* For a session's id or a volume's. */
char *disk_path(const char *id);

/* An empty filesystem of that size, to copy from. */
int disk_open_blank(uint32_t size_mb, struct error *err);

/* Fills an empty file. It shares the blocks where the host's filesystem can, and keeps holes. A
 * file that is to be synced starts on its way to the disk meanwhile. */
int disk_copy(int from_fd, int to_fd, bool to_be_synced);

/* Opens an image once no device has it. */
int disk_open_locked(const char *path);

int disk_create(const char *id, int source_fd, struct error *err);
int disk_attach(const char *id, struct disk *disk, struct error *err);
int disk_attach_locked(int image_fd, struct disk *disk, struct error *err);

/* Gives -ENXIO if the device does not hold that disk. While it is open it cannot come to hold
 * another. */
int disk_open_device(const char *id, const char *device);

/* Returns a mount that is attached nowhere. */
int disk_mount(const struct disk *disk);

/* Waits until the image is detached, and perhaps deletes it. It may be missing. */
int disk_release(const char *id, bool remove, struct error *err);

/* The path of mkfs.ext4, or NULL. */
const char *disk_find_mkfs(void);

/* Deletes the empty filesystems that disks are copied from. No job may be running. */
void disk_prune_blanks(void);
