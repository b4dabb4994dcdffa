/* Copying a volume's disk, whether or not it is in use. */
#include "hutch/base/memory.h"
#include "volumes.h"

struct copying {
    struct volume *volume;
    volume_done_fn *on_done;
    void *context;
    bool failed;
    struct error err;
};

int volume_refuse_for_backup(const struct volume *volume, struct error *err)
{
    return error_hint(
        err,
        error_refuse(err, ERROR_VOLUME_BUSY, "a backup is copying the volume \"%s\"", volume->name),
        "Try again in a moment.");
}

static void on_over(void *context, struct launch_outcome *outcome, const struct error *err)
{
    (void)outcome;
    struct copying *copying = context;
    struct volume *volume = copying->volume;
    /* A job that was killed has left its draft, and perhaps a disk that takes no writes. */
    if (err && !copying->failed) {
        copying->failed = true;
        copying->err = *err;
        launch_request(&volume->core->launcher,
                       (struct launch_order){LAUNCH_THAW_VOLUME, volume->id},
                       (struct launch_callback){on_over, copying});
        return;
    }
    volume->is_being_copied = false;
    if (volume->phase == VOLUME_GONE)
        copying->failed = volume_check_alive(volume, &copying->err) < 0;
    copying->on_done(copying->context, copying->failed ? &copying->err : NULL);
    volume_release(volume);
    free(copying);
}

void volume_copy(struct volume *volume, const char *snapshot_id, volume_done_fn *on_done,
                 void *context)
{
    struct copying *copying = memory_alloc(sizeof(*copying));
    *copying = (struct copying){volume_hold(volume), on_done, context};
    volume->is_being_copied = true;
    launch_request(&volume->core->launcher,
                   (struct launch_order){LAUNCH_COPY_VOLUME, volume->id, .snapshot = snapshot_id},
                   (struct launch_callback){on_over, copying});
}
