#include "skills.h"

int skills_resolve(struct core *core, const char *tenant, const json_t *wanted, json_t **digests,
                   struct error *err)
{
    (void)core;
    (void)tenant;
    (void)digests;
    return error_refuse(err, ERROR_NOT_FOUND, "there is no skill \"%s\"",
                        json_string_value(json_array_get(wanted, 0)));
}
