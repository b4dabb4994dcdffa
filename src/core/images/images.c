#include "images.h"

int images_find(struct core *core, const char *name_or_digest, json_t **facts, struct error *err)
{
    (void)core;
    (void)facts;
    return error_refuse(err, ERROR_NOT_FOUND, "there is no image \"%s\"", name_or_digest);
}
