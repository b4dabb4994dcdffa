/* The images that sessions can run on, besides `host`. An image is a tree, which is the launcher's,
 * and a row. The tree is made first and removed last, each step synced before the next, and a tree
 * with no row is swept. */
#pragma once

#include "../state.h"
#include "hutch/wire/image.h"

/* Names, and images that have none, together. */
enum { IMAGES_MAX = 1000 };

/* Finds an image by its name or digest, and gives what a session keeps of it: an object that never
 * changes, with
 *   digest          "sha256:..."
 *   id              of its tree, for the launcher
 *   user, workdir   a session's defaults. The directory is there, and that user can enter it
 *   env             its variables
 * One that is missing is ERROR_NOT_FOUND. */
int images_find(struct core *core, const char *name_or_digest, json_t **facts, struct error *err);

/* The same with all that its row has. Returns 0 for one that is missing, and otherwise 1. */
int images_load(struct core *core, const char *name_or_digest, json_t **row, struct error *err);
int images_refuse_missing(const char *name_or_digest, struct error *err);
int images_refuse_host(struct error *err);

/* {name, digest, id, size_bytes, created_at_ms} under each name, or the digest where there is none.
 */
int images_load_all(struct core *core, json_t **rows, struct error *err);

/* While it is in the core's list, the image with that digest is not deleted. */
struct image_claim {
    struct list link;
    char digest[IMAGE_DIGEST_SIZE];
};

/* Removes a tree that has no row. The callback may be all zeroes. */
void images_discard(struct core *core, const char *id, struct launch_callback callback);
void images_sweep_trees(struct core *core);

struct image_prune {
    int64_t until_ms;
    bool dry_run;
    /* Arrays of the ids of those that are pruned with them, and so keep no image. */
    const json_t *sessions;
    const json_t *snapshots;
};

/* Deletes the unnamed images that nothing uses and no template names. The reply is {images: their
 * digests, freed_bytes}. */
int images_prune(struct core *core, const struct actor *actor, const struct image_prune *prune,
                 struct json_callback callback, struct error *err);
