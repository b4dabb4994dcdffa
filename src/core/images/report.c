#include "report.h"

#include "../sessions/spec.h"
#include "hutch/data/text.h"

enum { MAX_WARNING_BYTES = 512, MAX_WORKDIR_BYTES = 1024 };

static json_t *get_digest(struct wire_reader *result)
{
    const char *digest = wire_get_string(result);
    result->failed |= !image_is_digest(digest);
    return text_string(digest);
}

static json_t *get_bytes(struct wire_reader *result)
{
    size_t size = 0;
    const char *bytes = wire_get_bytes(result, &size);
    result->failed |= size > IMAGE_MAX_SIGNED_BYTES;
    return json_stringn_nocheck(bytes, size);
}

json_t *report_read_received(struct wire_reader *result)
{
    json_t *digest = get_digest(result);
    json_t *subjects = json_pack("[O]", digest);
    json_t *signatures = json_array();
    while (wire_get_u32(result))
        (void)json_array_append_new(subjects, get_digest(result));
    while (wire_get_u32(result)) {
        uint32_t kind = wire_get_u32(result);
        json_t *payload = get_bytes(result);
        json_t *signature = get_bytes(result);
        (void)json_array_append_new(signatures,
                                    json_pack("{sI so so}", "kind", (json_int_t)kind, "payload",
                                              payload, "signature", signature));
        result->failed |=
            kind >= IMAGE_SIGNATURE_KINDS || json_array_size(signatures) > IMAGE_MAX_SIGNATURES;
    }
    return json_pack("{so so so}", "digest", digest, "subjects", subjects, "signatures",
                     signatures);
}

static json_t *get_text(struct wire_reader *result, size_t max_bytes)
{
    const char *text = wire_get_string(result);
    result->failed |= strlen(text) > max_bytes;
    return text_string(text);
}

json_t *report_read_unpacked(struct wire_reader *result)
{
    json_t *user = text_string(wire_get_string(result));
    json_t *workdir = get_text(result, MAX_WORKDIR_BYTES);
    json_t *env = json_object();
    json_t *warnings = json_array();
    size_t env_bytes = 0;
    while (wire_get_u32(result)) {
        json_auto_t *name = text_string(wire_get_string(result));
        json_t *value = text_string(wire_get_string(result));
        env_bytes += json_string_length(name) + json_string_length(value);
        (void)json_object_set_new(env, json_string_value(name), value);
    }
    uint64_t size_bytes = wire_get_u64(result);
    while (wire_get_u32(result))
        (void)json_array_append_new(warnings, get_text(result, MAX_WARNING_BYTES));
    result->failed |= env_bytes > IMAGE_MAX_ENV_BYTES || size_bytes > INT64_MAX >> 10 ||
                      json_array_size(warnings) > IMAGE_MAX_WARNINGS;
    return json_pack("{so so so so sI}", "user", user, "workdir", workdir, "env", env, "warnings",
                     warnings, "size_bytes", (json_int_t)size_bytes);
}

int report_check_unpacked(const json_t *report, struct error *err)
{
    json_auto_t *fields =
        json_pack("{sO sO sO}", "user", fields_get(report, "user"), "workdir",
                  fields_get(report, "workdir"), "env", fields_get(report, "env"));
    int rc = fields_check(spec_template_fields, fields, err);
    return rc < 0 ? error_wrap(err, rc, "the image's configuration") : 0;
}
