#include "hutch/core/outline.h"

#include "../images/images.h"
#include "../network/rules.h"
#include "hutch/base/memory.h"

#include <string.h>

static json_t *longest_timers(const json_t *max)
{
    static const char *const names[] = {"idle_timeout_s", "lifetime_s", "keep_stopped_s"};
    json_t *timers = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        (void)json_object_set_new(timers, names[i], json_integer(fields_integer(max, names[i], 0)));
    return timers;
}

int outline_template(struct core *core, const char *name, struct outline *outline,
                     struct error *err)
{
    const json_t *fields = NULL;
    int rc = templates_find(&core->templates, name, &fields, err);
    if (rc < 0)
        return rc;
    auto_spec struct session_spec spec = templates_defaults(core, name);
    json_auto_t *image = NULL;
    bool has_image =
        strcmp(spec.image, SPEC_HOST_IMAGE) == 0 || images_find(core, spec.image, &image, err) == 0;
    const char *user = fields_string(fields, "user", fields_string(image, "user", spec.user));
    const char *workdir = fields_string(image, "workdir", spec.workdir);
    *outline = (struct outline){
        .is_shipped = templates_is_shipped(&core->templates, name),
        .has_image = has_image,
        .has_plain_user = strcmp(user, SPEC_DEFAULT_USER) == 0 && !fields_get(fields, "workdir") &&
                          strcmp(workdir, SPEC_DEFAULT_WORKDIR) == 0,
        .timers = longest_timers(spec.max),
    };
    return 0;
}

json_t *outline_open_rules(struct core *core, const char *name)
{
    auto_spec struct session_spec spec = templates_defaults(core, name);
    json_auto_t *internet = json_pack("[s]", "*");
    json_t *rules = spec.allow ? json_copy(spec.allow) : json_array();
    size_t index = 0;
    json_t *rule = NULL;
    json_array_foreach (fields_get(fields_get(spec.max, "network"), "allow"), index, rule) {
        const char *text = json_string_value(rule);
        /* Such as 0.0.0.0/0 is left out, since it has the private addresses too. */
        if (rules_cover((struct rules){internet, core->rule_groups}, text) &&
            !rules_cover((struct rules){rules, core->rule_groups}, text))
            (void)json_array_append(rules, rule);
    }
    return rules;
}
