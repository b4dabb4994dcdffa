/* What the core keeps about images, besides their rows. */
#pragma once

#include "hutch/base/list.h"

#include <jansson.h>
#include <stdint.h>

struct images {
    uint64_t max_bytes;
    uint64_t max_entries;
    json_t *public_keys; /* An array of PEM texts, which never changes, or NULL. */
    json_t *recipes;
    struct list claims; /* On the digests that are being imported. */
};

void images_configure(struct images *images, const json_t *config);
