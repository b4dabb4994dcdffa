/* The worker's two requests that import an image, in a helper session with a draft.
 *
 * Both go on with u64 max_bytes, u64 max_entries, u64 reserve_bytes, and string ref, which picks
 * one of several images and may be empty.
 *
 * WORKER_RECEIVE_IMAGE takes standard input as WORKER_WRITE does, and opens no layer. It gives
 * string digest, a series of the digests of the indexes that lead to it, and a series of
 * (u32 image_signature, bytes payload, bytes signature).
 *
 * WORKER_UNPACK_IMAGE makes VIEW_DRAFT_TREE of what was received. It gives string user,
 * string workdir, a series of (string name, string value), u64 size_bytes, and a series of
 * warnings. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define IMAGE_DIGEST_PREFIX "sha256:"

/* The worker and the loop both watch the disk. */
#define IMAGE_NO_ROOM_FORMAT                                                                       \
    "the host's disk has no room for the image beside the %" PRIu64 " MB that it keeps free"
#define IMAGE_NO_ROOM_HINT "Delete or prune sessions, snapshots and images."

enum image_signature { IMAGE_SIMPLE_SIGNING, IMAGE_DSSE, IMAGE_SIGNATURE_KINDS };

enum {
    IMAGE_DIGEST_SIZE = sizeof(IMAGE_DIGEST_PREFIX) + 64,
    IMAGE_MAX_LAYERS = 1000,
    IMAGE_MAX_INDEX_DEPTH = 8,
    IMAGE_MAX_SIGNATURES = 64,
    IMAGE_MAX_SIGNED_BYTES = 16 * 1024,
    IMAGE_MAX_ENV_BYTES = 128 * 1024,
    IMAGE_MAX_WARNINGS = 8,
};

static inline bool image_is_digest(const char *text)
{
    size_t prefix = strlen(IMAGE_DIGEST_PREFIX);
    return strlen(text) == IMAGE_DIGEST_SIZE - 1 &&
           strncmp(text, IMAGE_DIGEST_PREFIX, prefix) == 0 &&
           !text[prefix + strspn(text + prefix, "0123456789abcdef")];
}
