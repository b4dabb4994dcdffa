/* Bytes of an image on their way in: read, decompressed, counted and hashed. */
#pragma once

#include "decoder.h"
#include "image_budget.h"

#include "hutch/wire/image.h"

#include <nettle/sha2.h>

enum { IMAGE_TAR_BLOCK_BYTES = 512 };

/* A part of a file. With a negative offset, all that is left of a pipe. */
struct image_extent {
    int fd;
    int64_t offset;
    uint64_t size_bytes;
};

struct image_stream {
    struct image_extent rest;
    struct image_budget *budget;
    struct decoder *decoder;
    struct decoder_window window;
    char *space;
    bool is_drained;
    uint64_t read_bytes;
    uint64_t decoded_bytes;
    struct sha256_ctx hash; /* Of the decoded bytes. */
};

void image_stream_open(struct image_stream *stream, struct image_extent extent,
                       struct image_budget *budget);
void image_stream_close(struct image_stream *stream);

#define auto_image_stream __attribute__((cleanup(image_stream_close)))

/* Returns the size of the next piece, which lasts until the next call, or 0 at the end. */
int image_stream_next(struct image_stream *stream, const char **piece, struct error *err);

/* Ends a hash, and gives it as "sha256:...". */
void image_stream_name(struct sha256_ctx *hash, char digest[IMAGE_DIGEST_SIZE]);

/* The digest of the bytes as they lie in a file. */
int image_stream_hash(struct image_extent extent, char digest[IMAGE_DIGEST_SIZE],
                      struct error *err);
