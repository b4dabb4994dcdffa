#include "hutch/core/alike.h"

#include "../network/rules.h"
#include "hutch/base/memory.h"
#include "record.h"

json_t *alike_request(const struct session *session)
{
    static const char *const names[] = {
        "template", "image",      "user",           "workdir", "limits",      "idle_timeout_s",
        "on_idle",  "lifetime_s", "keep_stopped_s", "network", "credentials", "skills"};
    json_auto_t *record = spec_describe(&session->spec);
    json_t *request = json_pack("{sO}", "env", session->spec.env);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        (void)json_object_set(request, names[i], json_object_get(record, names[i]));
    return request;
}

static bool has_all(const json_t *names, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        size_t at = 0;
        while (at < json_array_size(names) &&
               !json_equal(json_array_get(names, at), json_array_get(wanted, i)))
            at++;
        if (at == json_array_size(names))
            return false;
    }
    return true;
}

static bool is_within(const struct limits *limits, const struct limits *most)
{
    return limits->memory_mb <= most->memory_mb && limits->millicpus <= most->millicpus &&
           limits->pids <= most->pids && limits->disk_mb <= most->disk_mb;
}

static bool covers(const struct session *session, const json_t *rules)
{
    const struct rules bound = {session->spec.allow, session->core->rule_groups};
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (!rules_cover(bound, json_string_value(json_array_get(rules, i))))
            return false;
    return true;
}

const char *alike_find_excess(const struct session *other, const struct session *session)
{
    const struct session_spec *more = &other->spec;
    const struct session_spec *spec = &session->spec;
    if (!is_within(&more->limits, &spec->limits))
        return "higher limits";
    if (!covers(session, more->allow))
        return "a wider network";
    if (!has_all(spec->credentials, more->credentials))
        return "more credentials";
    if (!has_all(spec->mounts, more->mounts) || (more->allow_root && !spec->allow_root))
        return "more rights";
    return NULL;
}

int alike_tool_settings(const struct session *session, json_t **settings, struct error *err)
{
    const struct session_spec *spec = &session->spec;
    auto_spec struct session_spec template = templates_defaults(session->core, spec->template);
    const char *excess = !is_within(&template.limits, &spec->limits)         ? "higher limits"
                         : !has_all(spec->credentials, template.credentials) ? "more credentials"
                                                                             : NULL;
    if (excess)
        return error_refuse(err, ERROR_FORBIDDEN,
                            "a tool would run with the template \"%s\", which has %s than "
                            "session %s",
                            spec->template, excess, session->id);
    json_auto_t *record = spec_describe(spec);
    *settings = json_pack("{ss sO}", "template", spec->template, "network",
                          json_object_get(record, "network"));
    return 0;
}
