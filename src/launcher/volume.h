/* A volume: a disk that belongs to no session, and that several may have mounted at once.
 *
 * Whoever gets the image's lock attaches it, and the lock lasts as long as the attachment. Everyone
 * else mounts that same device, and so shares its filesystem. No other way leads to a device, so
 * there are never two. */
#pragma once

#include "disk.h"
#include "root.h"

/* Returns a mount that is attached nowhere. While that is open, `disk->device` is the volume's. */
int volume_open(const char *id, struct disk *disk, struct error *err);
int volume_sync(const char *id, struct error *err);

/* Mounts the plan's volume on VIEW_VOLUME_PATH, which must exist beneath `root_fd`. */
int volume_mount(const struct root_plan *plan, int root_fd, struct error *err);

/* Waits until no device has it. It may be missing. */
int volume_discard(const char *id, struct error *err);
