/* What the operator may say of an upstream. */
#include "../sessions/spec.h"
#include "hutch/base/memory.h"
#include "hutch/core/upstream.h"

#include <ctype.h>
#include <string.h>

enum { MAX_UPSTREAMS = 256, MAX_PATHS = 256, MAX_VARIABLES = 32 };

static bool is_made_of(const char *text, const char *marks)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(marks, *at))
            return false;
    return true;
}

static const char *path_of(const char *url)
{
    return strchrnul(strstr(url, "://") + strlen("://"), '/');
}

static const char *url_rule(const char *text)
{
    struct error err;
    if (strncmp(text, "https://", 8) != 0 && strncmp(text, "http://", 7) != 0)
        return "must start with https:// or http://";
    const char *host = strstr(text, "://") + strlen("://");
    auto_free char *authority = memory_format("%.*s", (int)(path_of(text) - host), host);
    if (!*authority || *authority == ':' || !is_made_of(authority, "-._:[]") ||
        !is_made_of(path_of(text), "-._~%/:@+=,") || upstream_check_path(NULL, path_of(text), &err))
        return "must be a host and perhaps a port and a path, with no user, query or dot segment";
    return NULL;
}

static const char *word_rule(const char *text)
{
    return is_made_of(text, "-._") ? NULL : "must be letters, digits, \".\", \"_\" and \"-\"";
}

static const char *tenant_rule(const char *text)
{
    return strcmp(text, "*") == 0 || !word_rule(text) ? NULL : "must be a tenant's name, or \"*\"";
}

static const char *line_rule(const char *text)
{
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return "must be one line with no control character";
    return NULL;
}

static const char *user_rule(const char *text)
{
    return strchr(text, ':') ? "must not contain \":\"" : line_rule(text);
}

static const char *key_id_rule(const char *text)
{
    return is_made_of(text, "-._@+") ? NULL : "must be letters, digits and \"-._@+\"";
}

/* A TRACE would have the secret sent back, and a CONNECT would lead past the paths. */
static const char *method_rule(const char *text)
{
    if (text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
        return "must be a method in capitals, like GET";
    return strcmp(text, "TRACE") == 0 || strcmp(text, "CONNECT") == 0
               ? "must not be TRACE or CONNECT"
               : NULL;
}

static const char *pattern_rule(const char *text)
{
    const char *rest = strstr(text, "**");
    if (*text != '/' || strpbrk(text, "?[\\"))
        return "must start with \"/\", and have no \"?\", \"[\" or \"\\\"";
    return rest && (rest[-1] != '/' || rest[2]) ? "may have \"**\" only as its last segment"
                                                : line_rule(text);
}

static const char *variable_rule(const char *text)
{
    return is_made_of(text, "_") ? NULL : "must be letters, digits and \"_\"";
}

static const struct field tenant = {NULL, FIELD_STRING, .min = 1, .max = TENANT_NAME_SIZE - 1,
                                    .rule = tenant_rule};
static const struct field method = {NULL, FIELD_STRING, .min = 1, .max = 32, .rule = method_rule};
static const struct field pattern = {NULL, FIELD_STRING, .max = 1024, .rule = pattern_rule};
static const struct field variable = {NULL, FIELD_STRING, .min = 1, .max = 256,
                                      .rule = variable_rule};
static const struct field value = {NULL, FIELD_STRING, .max = 4096};

static const struct field header_fields[] = {
    {"name", FIELD_STRING, true, .min = 1, .max = 128, .rule = word_rule},
    {"prefix", FIELD_STRING, .max = 256, .rule = line_rule},
    {0},
};

static const struct field basic_fields[] = {
    {"user", FIELD_STRING, true, .max = 256, .rule = user_rule},
    {0},
};

static const struct field sigv4_fields[] = {
    {"access_key_id", FIELD_STRING, true, .min = 1, .max = 128, .rule = key_id_rule},
    {"region", FIELD_STRING, true, .min = 1, .max = 64, .rule = word_rule},
    {"service", FIELD_STRING, true, .min = 1, .max = 64, .rule = word_rule},
    {0},
};

static const struct field entry_fields[] = {
    {"name", FIELD_STRING, true, .min = 1, .max = 64, .rule = spec_name_rule},
    {"description", FIELD_STRING, .max = 512, .rule = line_rule},
    {"url", FIELD_STRING, true, .max = 1024, .rule = url_rule},
    {"tenants", FIELD_ARRAY, .item = &tenant},
    {"methods", FIELD_ARRAY, .min = 1, .item = &method},
    {"paths", FIELD_ARRAY, .min = 1, .max = MAX_PATHS, .item = &pattern},
    {"requests_per_minute", FIELD_INTEGER, .min = 1, .max = 1e7},
    {"env", FIELD_MAP, .max = MAX_VARIABLES, .key = &variable, .item = &value},
    {"git", FIELD_BOOLEAN},
    {"ca_file", FIELD_STRING, .max = 1024, .rule = fields_absolute_rule},
    {"secret_file", FIELD_STRING, .max = 1024, .rule = fields_absolute_rule},
    {"secret_credential", FIELD_STRING, .min = 1, .max = 255, .rule = word_rule},
    {"header", FIELD_OBJECT, .members = header_fields},
    {"basic", FIELD_OBJECT, .members = basic_fields},
    {"sigv4", FIELD_OBJECT, .members = sigv4_fields},
    {0},
};

static const struct field entry = {NULL, FIELD_OBJECT, .members = entry_fields};

const struct field upstream_config_fields[] = {
    {"upstreams", FIELD_ARRAY, .max = MAX_UPSTREAMS, .item = &entry},
    {0},
};

static int has(const json_t *upstream, const char *key)
{
    return fields_get(upstream, key) != NULL;
}

int upstream_prepare(json_t *upstream, struct error *err)
{
    int sources = has(upstream, "secret_file") + has(upstream, "secret_credential");
    int ways = has(upstream, "header") + has(upstream, "basic") + has(upstream, "sigv4");
    if (sources > 1 || ways != sources)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a secret needs one of secret_file and secret_credential, and one of "
                            "header, basic and sigv4");
    const char *url = fields_string(upstream, "url", "");
    if (has(upstream, "ca_file") && strncmp(url, "https:", 6) != 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "ca_file needs a url with https://");
    const char *host = strstr(url, "://") + strlen("://");
    const char *path = path_of(url);
    size_t path_bytes = strlen(path);
    while (path_bytes && path[path_bytes - 1] == '/')
        path_bytes--;
    (void)json_object_update_new(
        upstream, json_pack("{ss% ss% ss%}", "origin", url, (size_t)(path - url), "host", host,
                            (size_t)(path - host), "base_path", path, path_bytes));
    return 0;
}
