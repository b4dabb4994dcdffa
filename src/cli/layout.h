/* OCI image layouts: directories of blobs that are named by their digests, with an index. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

#define OCI_TYPE(name) "application/vnd.oci.image." name

/* The name in the index by which the daemon tells the image from its signatures. */
#define LAYOUT_IMAGE_NAME "image"

/* Makes a layout that has no index yet. */
int layout_begin(const char *layout, struct error *err);

/* Moves a file into the layout's blobs, and gives its descriptor. */
int layout_adopt(const char *layout, const char *path, const char *media_type, json_t **descriptor,
                 struct error *err);

/* Makes a layout with one image, which has that configuration and, by moving it, that tar as its
 * only layer. Gives the descriptor of the manifest. */
int layout_make(const char *layout, const char *layer_path, json_t *config, json_t **descriptor,
                struct error *err);

/* Reads or writes a JSON file in a layout. */
json_t *layout_read(const char *layout, const char *file, struct error *err);
int layout_write(const char *layout, const char *file, const json_t *value, struct error *err);
