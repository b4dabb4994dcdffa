/* The trees of imported images, and the drafts that helper sessions unpack them in.
 *
 * All that is in one is hostile, and its ids are the host's own. So it lies beneath a directory
 * that only root can enter, is mounted only nosuid and nodev, and no symlink in it is ever
 * followed. */
#pragma once

#include "hutch/base/error.h"

/* Each gives an O_PATH descriptor. A draft is named by its session's id, and is made if need be. */
int images_open(const char *image, struct error *err);
int images_open_draft(const char *session_id, struct error *err);

/* The directory VIEW_DRAFT_TREE in the draft becomes that image, and is synced, unless the
 * image is there already. */
int images_keep(const char *session_id, const char *image, struct error *err);

/* An image or a draft. It may be missing. */
int images_remove(const char *id, struct error *err);
