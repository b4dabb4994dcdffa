/* The archive that was sent. A layout's parts come in any order, so it is first stored whole in the
 * draft, decompressed. Its members are then read where they lie, and none becomes a file. */
#pragma once

#include "image_stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <jansson.h>

enum { IMAGE_MAX_JSON_BYTES = 4 * 1024 * 1024 };

struct image_archive {
    struct image_extent whole;
    json_t *members; /* From a name to [offset, size], or to the name that it links to. */
    char *top;       /* What the names of a layout begin with. NULL for a root filesystem. */
};

/* Stores standard input. Gives how many bytes came, and the digest of what they expand to. */
int image_archive_receive(struct image_budget *budget, uint64_t *read_bytes,
                          char digest[IMAGE_DIGEST_SIZE], struct error *err);

/* Deletes it, so that it need never be written back. */
void image_archive_discard(void);

int image_archive_open(struct image_archive *archive, struct error *err);
void image_archive_close(struct image_archive *archive);

#define auto_image_archive __attribute__((cleanup(image_archive_close)))

/* ERROR_INVALID_ARGUMENT unless it is there. */
int image_archive_find(const struct image_archive *archive, const char *name,
                       struct image_extent *extent, struct error *err);
int image_archive_find_blob(const struct image_archive *archive, const char *digest,
                            struct image_extent *extent, struct error *err);

/* These take at most IMAGE_MAX_JSON_BYTES. The second verifies the blob's digest. */
int image_archive_read(struct image_extent extent, const char *name, struct buffer *bytes,
                       struct error *err);
int image_archive_read_blob(const struct image_archive *archive, const char *digest,
                            struct buffer *bytes, struct error *err);

/* Fails unless the bytes have that digest. */
int image_archive_verify(struct image_extent extent, const char *digest, struct error *err);

/* Returns 1 with an entry that has a name, or 0 at the end of any tar. */
int image_archive_next(struct archive *tar, struct archive_entry **entry, struct error *err);
int image_archive_refuse(struct archive *tar, struct error *err);
