#include "hutch/core/backup.h"
#include "routes.h"

static bool on_copied(void *context, json_t *reply, const struct error *err)
{
    struct api_call *call = context;
    bool wanted = !call->hung_up;
    api_on_json(call, reply, err);
    return wanted;
}

static void copy_databases(struct api_call *call)
{
    struct error err;
    if (backup_copy_databases(call->core, &call->actor, call->body,
                              (struct backup_callback){on_copied, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void copy_disk(struct api_call *call)
{
    struct error err;
    if (backup_copy_disk(call->core, &call->actor, call->body,
                         (struct backup_callback){on_copied, call}, &err) < 0)
        api_reply_error(call, &err);
}

static void copy_volume(struct api_call *call)
{
    struct error err;
    if (backup_copy_volume(call->core, &call->actor, call->body,
                           (struct backup_callback){on_copied, call}, &err) < 0)
        api_reply_error(call, &err);
}

const struct api_route rest_backup_routes[] = {
    {"POST", "/v1/backup/databases", copy_databases, NULL, backup_database_fields,
     .access = ACCESS_HOST},
    {"POST", "/v1/backup/disk", copy_disk, NULL, backup_disk_fields, .access = ACCESS_HOST},
    {"POST", "/v1/backup/volume", copy_volume, NULL, backup_volume_fields, .access = ACCESS_HOST},
    {0},
};
