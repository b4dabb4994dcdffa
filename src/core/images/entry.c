#include "entry.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/store/images.h"
#include "images.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/statvfs.h>

static bool is_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == text || !strchr("._-:", *at)))
            return false;
    return *text && strlen(text) <= SPEC_MAX_NAME_BYTES &&
           strncmp(text, IMAGE_DIGEST_PREFIX, strlen(IMAGE_DIGEST_PREFIX)) != 0;
}

int entry_check_target(struct core *core, const char *target, struct error *err)
{
    if (strcmp(target, SPEC_HOST_IMAGE) == 0)
        return images_refuse_host(err);
    if (!is_name(target) && !image_is_digest(target))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "an image's name is up to %d letters, digits, \".\", \"_\", \"-\" and "
                            "\":\", and starts with a letter or digit; only a whole digest starts "
                            "with \"" IMAGE_DIGEST_PREFIX "\"",
                            SPEC_MAX_NAME_BYTES);
    int count = store_visit_images(core->store, (struct image_visitor){0}, err);
    if (count < IMAGES_MAX)
        return count < 0 ? count : 0;
    return error_hint(err,
                      error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                   "a host holds at most %d names and unnamed images", IMAGES_MAX),
                      "Delete or prune some.");
}

int entry_check_digest(const char *target, const char *digest, struct error *err)
{
    if (!image_is_digest(target) || strcmp(target, digest) == 0)
        return 0;
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "the archive holds the image %s, not %s",
                        digest, target);
}

int entry_check_room(const struct core *core, uint64_t size_bytes, struct error *err)
{
    if (size_bytes > core->images.max_bytes)
        return error_hint(err,
                          error_refuse(err, ERROR_TOO_LARGE, "an image is at most %" PRIu64 " MB",
                                       core->images.max_bytes / MIB),
                          "The configuration's images.max_mb sets that.");
    struct statvfs disk;
    uint64_t reserve_mb = core->capacity.min_free_disk_mb;
    if (statvfs(STATE_LOOP, &disk) < 0 ||
        disk.f_bavail * disk.f_frsize >= size_bytes + reserve_mb * MIB)
        return 0;
    int rc = error_refuse(err, ERROR_DISK_FULL, IMAGE_NO_ROOM_FORMAT, reserve_mb);
    return error_hint(err, rc, IMAGE_NO_ROOM_HINT);
}

int entry_save(struct core *core, const struct actor *actor, const struct entry *entry,
               struct error *err)
{
    json_auto_t *known = NULL;
    if (images_load(core, entry->digest, &known, err) < 0)
        return -1;
    json_auto_t *details = json_deep_copy(entry->report);
    (void)json_object_del(details, "size_bytes");
    if (fields_boolean(known, "signed", false))
        (void)json_object_set_new(details, "signed", json_true());
    auto_free char *text = json_dumps(details, JSON_COMPACT);
    const struct image_row row = {
        .name = image_is_digest(entry->target) ? NULL : entry->target,
        .digest = entry->digest,
        .id = fields_string(known, "id", entry->id),
        .details = text,
        .size_bytes = fields_integer(entry->report, "size_bytes", 0),
        .created_at_ms = clock_wall_ms(),
    };
    if (store_save_image(core->store, &row, err) < 0)
        return -1;
    audit_record(core, (struct event){"image.imported", actor,
                                      .data = json_pack("{ss? ss sO}", "image", row.name, "digest",
                                                        row.digest, "signed",
                                                        fields_get(entry->report, "signed"))});
    return strcmp(row.id, entry->id) == 0;
}
