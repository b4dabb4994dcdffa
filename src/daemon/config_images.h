/* What the loop needs to know of images and cannot open for itself: the public keys that the
 * configuration names, and which recipes ship. */
#pragma once

#include "hutch/data/fields.h"

/* Adds both to the configuration. `path` is its own, for errors. */
int config_images_read(json_t *config, const char *path, struct error *err);
