#include "image_budget.h"

#include "hutch/base/memory.h"
#include "hutch/wire/image.h"
#include "hutch/wire/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>

enum { BLOCK_BYTES = 4096, STRIDE_BYTES = 4 * 1024 * 1024, SPARE_INODES = 4096 };

struct image_budget image_budget_get(struct wire_reader *fields)
{
    struct image_budget budget = {0};
    budget.max_bytes = wire_get_u64(fields);
    budget.max_entries = wire_get_u64(fields);
    budget.reserve_bytes = wire_get_u64(fields);
    return budget;
}

static int refuse(const char *key, uint64_t limit, const char *unit, struct error *err)
{
    int rc = error_refuse(err, ERROR_TOO_LARGE, "an image expands to at most %" PRIu64 " %s", limit,
                          unit);
    return error_hint(err, rc, "The configuration's images.%s sets that.", key);
}

int image_budget_count_bytes(struct image_budget *budget, uint64_t size_bytes, struct error *err)
{
    budget->bytes += size_bytes;
    return budget->bytes > budget->max_bytes ? refuse("max_mb", budget->max_bytes / MIB, "MB", err)
                                             : 0;
}

int image_budget_count_entry(struct image_budget *budget, struct error *err)
{
    if (++budget->entries > budget->max_entries)
        return refuse("max_entries", budget->max_entries, "entries", err);
    return image_budget_claim(budget, 0, err);
}

int image_budget_claim(struct image_budget *budget, uint64_t size_bytes, struct error *err)
{
    /* However little is written, it may begin a block. */
    size_bytes += BLOCK_BYTES;
    if (size_bytes <= budget->assured_bytes) {
        budget->assured_bytes -= size_bytes;
        return 0;
    }
    struct statvfs disk;
    if (statvfs(VIEW_DRAFT_PATH, &disk) < 0)
        return error_set(err, -errno, "measure the host's disk");
    budget->assured_bytes = STRIDE_BYTES;
    if (disk.f_bavail * disk.f_frsize >= budget->reserve_bytes + size_bytes + STRIDE_BYTES &&
        (!disk.f_files || disk.f_favail >= SPARE_INODES))
        return 0;
    int rc = error_refuse(err, ERROR_DISK_FULL, IMAGE_NO_ROOM_FORMAT, budget->reserve_bytes / MIB);
    return error_hint(err, rc, IMAGE_NO_ROOM_HINT);
}
