#include "skills.h"

#include "catalog.h"

static int add_wanted(const struct skills *skills, const char *tenant, const char *text,
                      json_t *digests, struct error *err)
{
    struct skill_reference reference;
    json_t *version = NULL;
    int rc = skill_reference_parse(text, &reference, err);
    if (rc < 0 || (rc = catalog_find(skills, tenant, &reference, &version, NULL, err)) < 0)
        return rc;
    json_t *digest = fields_get(version, "digest");
    const json_t *earlier = json_object_get(digests, reference.name);
    if (earlier && !json_equal(earlier, digest))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a session cannot have two versions of the skill \"%s\"",
                            reference.name);
    return json_object_set(digests, reference.name, digest);
}

int skills_resolve(struct core *core, const char *tenant, const json_t *wanted, json_t **digests,
                   struct error *err)
{
    json_auto_t *found = json_object();
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        int rc = add_wanted(core->skills, tenant, json_string_value(json_array_get(wanted, i)),
                            found, err);
        if (rc < 0)
            return rc;
    }
    *digests = json_incref(found);
    return 0;
}

const char *skills_description(const struct core *core, const char *tenant, const char *name,
                               const char *digest)
{
    return fields_string(catalog_find_held(core->skills, tenant, name, digest), "description", "");
}
