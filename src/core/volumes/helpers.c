/* The hidden sessions in which a volume's files are worked on. */
#include "../sessions/helper.h"
#include "volumes.h"

#include <string.h>

enum { FILE_HELPER_IDLE_S = 10, FILE_HELPER_PIDS = 512 };

static struct session *helper_for(struct volume *volume, const json_t *fields)
{
    json_auto_t *own = json_pack("{ss ss}", "user", "root", "workdir", VIEW_VOLUME_PATH);
    (void)json_object_update(own, (json_t *)fields);
    struct session *helper = helper_new(volume->core, own);
    helper->spec.serves_volume = true;
    helper->volume = volume_hold(volume);
    return helper;
}

void volume_open_helper(struct volume *volume, const json_t *fields,
                        void (*on_done)(void *context, struct session *helper,
                                        const struct error *err),
                        void *context)
{
    helper_start(helper_for(volume, fields), on_done, context);
}

static bool can_serve(const struct session *helper)
{
    return helper->phase <= PHASE_RUNNING && !wishes_include(helper, GOAL_END);
}

int volume_file_helper(struct volume *volume, struct session **helper, struct error *err)
{
    int rc = volume_check_alive(volume, err);
    if (rc < 0)
        return rc;
    volume_touch(volume);
    struct session *last = session_by_id(volume->core, volume->helper_id);
    if (last && can_serve(last)) {
        session_touch(last);
        *helper = session_hold(last);
        return 0;
    }
    if (last)
        session_end(last, 0, NULL, NULL);
    json_auto_t *fields = json_pack("{si ss si s{si si}}", "idle_timeout_s", FILE_HELPER_IDLE_S,
                                    "on_idle", "end", "keep_stopped_s", 1, "limits", "pids",
                                    FILE_HELPER_PIDS, "disk_mb", LIMIT_MIN_DISK_MB);
    *helper = helper_for(volume, fields);
    memcpy(volume->helper_id, (*helper)->id, ID_SIZE);
    return 0;
}
