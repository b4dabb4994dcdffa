/* Which image of an archive is meant, and what it is made of. */
#pragma once

#include "image_archive.h"

struct image_layer {
    struct image_extent extent;
    const char *digest;  /* Of the extent, or NULL if the format gives none. */
    const char *diff_id; /* Of what that expands to. NULL for a root filesystem. */
};

struct image_plan {
    char digest[IMAGE_DIGEST_SIZE]; /* Empty for a root filesystem. */
    json_t *indexes;                /* The digests of those that lead to it. */
    json_t *manifest;
    json_t *config;
    struct image_layer *layers;
    size_t layer_count;
};

/* Verifies every document that it reads, and opens no layer. `ref` may be empty. */
int image_plan_make(struct image_plan *plan, const struct image_archive *archive, const char *ref,
                    struct error *err);
void image_plan_free(struct image_plan *plan);

#define auto_image_plan __attribute__((cleanup(image_plan_free)))

/* A member of an object, which may be anything: "" unless there is such a string. */
const char *image_plan_text(const json_t *object, const char *key);

/* A verified blob that holds JSON. */
int image_plan_load(const struct image_archive *archive, const char *digest, json_t **document,
                    struct error *err);
