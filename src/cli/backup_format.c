#include "backup_format.h"

#include "output.h"

#include "hutch/base/id.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SHA256_BYTES = 32 };

static const struct {
    const char *directory;
    const char *id_prefix;
    enum backup_kind kind;
} named_by_id[] = {
    {"snapshots/", "snap", BACKUP_SNAPSHOT}, {"disks/", "ses", BACKUP_DISK},
    {"origins/", "ses", BACKUP_ORIGIN},      {"volumes/", "vol", BACKUP_VOLUME},
    {"images/", "img", BACKUP_IMAGE},
};

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

enum backup_kind backup_kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(named_by_id); i++) {
        const char *id = after(name, named_by_id[i].directory);
        if (id && id_matches(id, named_by_id[i].id_prefix))
            return named_by_id[i].kind;
    }
    const char *file = after(name, "loop/");
    size_t stem = file ? strspn(file, "abcdefghijklmnopqrstuvwxyz0123456789_-") : 0;
    if (stem && (strcmp(file + stem, ".db") == 0 || strcmp(file + stem, ".db-wal") == 0))
        return BACKUP_DATABASE;
    return strcmp(name, "admin.key") == 0 ? BACKUP_KEY : BACKUP_UNKNOWN;
}

char *backup_image_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    auto_free char *image = slash ? memory_format("%.*s", (int)(slash - name), name) : NULL;
    return image && backup_kind_of(image) == BACKUP_IMAGE ? take_ptr(&image) : NULL;
}

int backup_report(const char *done, json_t *files, bool as_json, struct error *err)
{
    int sessions = 0;
    int snapshots = 0;
    int volumes = 0;
    int images = 0;
    const char *name = NULL;
    const json_t *record = NULL;
    json_object_foreach (files, name, record) {
        sessions += backup_kind_of(name) == BACKUP_DISK;
        snapshots += backup_kind_of(name) == BACKUP_SNAPSHOT;
        volumes += backup_kind_of(name) == BACKUP_VOLUME;
        images += after(name, "images/") && strcmp(basename(name), BACKUP_PART_LAST) == 0;
    }
    json_auto_t *counts = json_pack("{si si si si}", "sessions", sessions, "snapshots", snapshots,
                                    "volumes", volumes, "images", images);
    if (as_json)
        return output_json(counts, err);
    output_note("%s %d session%s, %d snapshot%s, %d volume%s and %d image%s", done, sessions,
                sessions == 1 ? "" : "s", snapshots, snapshots == 1 ? "" : "s", volumes,
                volumes == 1 ? "" : "s", images, images == 1 ? "" : "s");
    return 0;
}

bool backup_is_zero(const void *data, size_t size)
{
    const char *bytes = data;
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

int backup_next_extent(int fd, off_t size_bytes, off_t *start, off_t *end)
{
    *start = lseek(fd, *end, SEEK_DATA);
    if (*start < 0 && errno == ENXIO)
        *start = *end = size_bytes;
    else if (*start < 0 || (*end = lseek(fd, *start, SEEK_HOLE)) < 0)
        return -errno;
    return 0;
}

void checksum_begin(struct checksum *checksum)
{
    *checksum = (struct checksum){0};
    if (gnutls_hash_init(&checksum->hash, GNUTLS_DIG_SHA256) < 0)
        abort();
}

static void end_block(struct checksum *checksum)
{
    if (backup_is_zero(checksum->block, sizeof(checksum->block)))
        return;
    uint64_t offset = htobe64(checksum->block_offset);
    (void)gnutls_hash(checksum->hash, &offset, sizeof(offset));
    (void)gnutls_hash(checksum->hash, checksum->block, sizeof(checksum->block));
    memset(checksum->block, 0, sizeof(checksum->block));
}

void checksum_add(struct checksum *checksum, uint64_t offset, const void *data, size_t size)
{
    for (size_t done = 0, step = 0; done < size; done += step) {
        size_t within = (offset + done) % BACKUP_BLOCK_BYTES;
        uint64_t block_offset = offset + done - within;
        if (block_offset != checksum->block_offset)
            end_block(checksum);
        checksum->block_offset = block_offset;
        step = number_min(size - done, BACKUP_BLOCK_BYTES - within);
        memcpy(checksum->block + within, (const char *)data + done, step);
    }
}

json_t *checksum_end(struct checksum *checksum, uint64_t size_bytes)
{
    unsigned char digest[SHA256_BYTES];
    char text[2 * SHA256_BYTES + 1];
    end_block(checksum);
    gnutls_hash_deinit(checksum->hash, digest);
    id_hex(text, digest, sizeof(digest));
    return json_pack("{sI ss}", "size_bytes", (json_int_t)size_bytes, "checksum", text);
}

json_t *checksum_of(const void *data, size_t size)
{
    struct checksum checksum;
    checksum_begin(&checksum);
    checksum_add(&checksum, 0, data, size);
    return checksum_end(&checksum, size);
}
