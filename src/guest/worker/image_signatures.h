/* Finds the cosign signatures in a layout. Judging them is the daemon's job. */
#pragma once

#include "image_archive.h"

/* Appends them as the series that hutch/wire/image.h describes. */
void image_signatures_put(const struct image_archive *archive, struct buffer *result);
