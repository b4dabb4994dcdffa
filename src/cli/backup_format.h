/* What a backup holds: a tar with a label, then files under their names in the state directory,
 * then a manifest. docs/backup.md describes it. */
#pragma once

#include "hutch/base/error.h"

#include <gnutls/crypto.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The label comes first, so that a foreign or newer file is refused at once. The checksums are
 * known only at the end. */
#define BACKUP_LABEL "hutch-backup.json"
#define BACKUP_MANIFEST "manifest.json"
#define BACKUP_MAIN_DATABASE "loop/hutch.db"

/* The parts of an image's tree are numbered from 0, but for the final one. That is empty and has
 * the second name if the image was deleted while it was being read. */
#define BACKUP_PART_LAST "last"
#define BACKUP_PART_GONE "gone"
enum { BACKUP_PART_BYTES = 16 * 1024 * 1024 };

enum { BACKUP_FORMAT = 3, BACKUP_MAX_JSON_BYTES = 64 * 1024 * 1024, BACKUP_BLOCK_BYTES = 4096 };

/* The launcher's mode for a fork's copy until that is synced. One from before the host's last boot
 * may be torn, and only such a file has this mode in a backup. */
enum { BACKUP_MODE_UNSYNCED = 0200 };

enum backup_kind {
    BACKUP_UNKNOWN,
    BACKUP_KEY,
    BACKUP_DATABASE,
    BACKUP_SNAPSHOT,
    BACKUP_DISK,
    BACKUP_ORIGIN,
    BACKUP_VOLUME,
    BACKUP_IMAGE, /* A directory, which is in a backup as the parts beneath its name. */
};

/* A name of any kind but the first stays inside the state directory. */
enum backup_kind backup_kind_of(const char *name);

/* For the name of a part of an image's tree, gives the tree's, and otherwise NULL. */
char *backup_image_of(const char *name);

/* Prints how many sessions, snapshots, volumes and images a manifest's files hold, after "backed
 * up", say.
 */
int backup_report(const char *done, json_t *files, bool as_json, struct error *err);

bool backup_is_zero(const void *data, size_t size);

/* Finds the first data at or after `*end`. With none left, both are the file's size. */
int backup_next_extent(int fd, off_t size_bytes, off_t *start, off_t *end);

/* SHA-256 of the blocks that are not all zeroes, each after its offset. So a hole costs no time,
 * and it does not matter which zeroes are holes. */
struct checksum {
    gnutls_hash_hd_t hash;
    uint64_t block_offset;
    unsigned char block[BACKUP_BLOCK_BYTES];
};

void checksum_begin(struct checksum *checksum);
/* The offsets must rise. */
void checksum_add(struct checksum *checksum, uint64_t offset, const void *data, size_t size);
/* Must follow checksum_begin(). Returns the file's record for the manifest. */
json_t *checksum_end(struct checksum *checksum, uint64_t size_bytes);
/* All three steps at once. */
json_t *checksum_of(const void *data, size_t size);
