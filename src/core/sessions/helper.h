/* Hidden sessions, for hostile work that belongs to no session. A helper has the image `host`, no
 * tenant and no row, appears in no list or event, and does not outlive the daemon. Its work is done
 * by workers. Each callback runs once, never before the call returns. */
#pragma once

#include "lifecycle.h"

enum helper_kind {
    HELPER_PLAIN,
    /* Its root can write to VIEW_DRAFT_PATH, an empty directory on the host's disk with no quota.
     */
    HELPER_WITH_DRAFT,
};

/* The callback takes the session, which is NULL if there is an error, and must close it. */
void helper_open(struct core *core, enum helper_kind kind,
                 void (*on_done)(void *context, struct session *helper, const struct error *err),
                 void *context);

/* helper_open() in two steps. `fields` may be NULL, and is laid over the spec as a create request
 * is. The second takes the helper. Without it, the helper starts when it is first used. */
struct session *helper_new(struct core *core, const json_t *fields);
void helper_start(struct session *helper,
                  void (*on_done)(void *context, struct session *helper, const struct error *err),
                  void *context);

/* Stops it, and makes VIEW_DRAFT_TREE in its draft the tree of an image with that id. Then that is
 * synced. After a failure, LAUNCH_DISCARD_IMAGE clears what was made. */
void helper_keep_image(struct session *helper, const char *image_id,
                       void (*on_done)(void *context, const struct error *err), void *context);

/* Ends and releases it. The callback, which may be NULL, runs once its draft is gone. */
void helper_close(struct session *helper, void (*on_done)(void *context, const struct error *err),
                  void *context);
