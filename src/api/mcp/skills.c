#include "skills.h"

#include "hutch/base/memory.h"
#include "hutch/base/skill_files.h"
#include "hutch/core/skill.h"
#include "resources.h"

#include <string.h>

/* The first three are the extension's. */
enum { MAX_FILES = 512, MAX_DESCRIPTION = 1024, MAX_COMPATIBILITY = 500, PAGE_SKILLS = 16 };

struct listing {
    struct mcp_request *request;
    json_t *records;
    size_t next;
    json_t *entries;
};

json_t *mcp_skills_as_resources(const struct session *session)
{
    json_auto_t *records = skill_list_held(session);
    json_t *resources = json_array();
    size_t index = 0;
    const json_t *record = NULL;
    json_array_foreach (records, index, record) {
        const char *name = fields_string(record, "name", "");
        (void)json_array_append_new(
            resources, json_pack("{so ss sO ss}", "uri", mcp_uri_of_skill(name, SKILL_MAIN_FILE),
                                 "name", name, "description", fields_get(record, "description"),
                                 "mimeType", "text/markdown"));
    }
    return resources;
}

static bool is_text_within(const json_t *value, size_t max_characters)
{
    size_t count = 0;
    for (const char *at = json_string_value(value); at && *at; at++)
        count += (*at & 0xc0) != 0x80;
    return count && count <= max_characters;
}

static bool is_map_of_strings(json_t *map)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (map, key, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(map);
}

static bool is_plain_name(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] &&
           name[0] != '-' && name[strlen(name) - 1] != '-' && !strstr(name, "--");
}

/* We take skills that the extension does not, and a client refuses a whole list for one of them. */
static const char *find_obstacle(const json_t *skill)
{
    const json_t *front = fields_get(skill, "front_matter");
    const json_t *compatibility = json_object_get(front, "compatibility");
    json_t *metadata = json_object_get(front, "metadata");
    const char *name = mcp_string(front, "name");
    if (fields_boolean(skill, "is_mended", false))
        return "its front matter is not valid YAML in UTF-8";
    if (!name || !is_plain_name(name) || strcmp(name, fields_string(skill, "name", "")) != 0)
        return "its front matter must have its name, in lower-case letters, digits and hyphens";
    if (!is_text_within(json_object_get(front, "description"), MAX_DESCRIPTION) ||
        (compatibility && !is_text_within(compatibility, MAX_COMPATIBILITY)))
        return "its description or compatibility is empty or too long";
    if (metadata && !is_map_of_strings(metadata))
        return "its metadata must be strings";
    return json_array_size(fields_get(skill, "files")) > MAX_FILES ? "it has over 512 files" : NULL;
}

static json_t *describe(const json_t *skill)
{
    const char *name = fields_string(skill, "name", "");
    json_t *resources = json_array();
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (fields_get(skill, "files"), index, file)
        (void)json_array_append_new(
            resources,
            json_pack("{so sO sO}", "uri", mcp_uri_of_skill(name, fields_string(file, "path", "")),
                      "digest", fields_get(file, "digest"), "size",
                      fields_get(file, "size_bytes")));
    return json_pack("{so sO so}", "uri", mcp_uri_of_skill(name, SKILL_MAIN_FILE), "frontmatter",
                     fields_get(skill, "front_matter"), "resources", resources);
}

static const char *name_at(const struct listing *listing, size_t index)
{
    return fields_string(json_array_get(listing->records, index), "name", NULL);
}

static void end_listing(struct listing *listing, const struct error *err)
{
    const char *next = name_at(listing, listing->next);
    if (err)
        mcp_refuse(listing->request, err);
    else
        mcp_answer(listing->request,
                   json_pack("{sO ss*}", "skills", listing->entries, "nextCursor", next));
    json_decref(listing->records);
    json_decref(listing->entries);
    free(listing);
}

static void on_listed(void *context, json_t *reply, const struct error *err)
{
    struct listing *listing = context;
    json_auto_t *skill = reply;
    if (skill && !find_obstacle(skill))
        (void)json_array_append_new(listing->entries, describe(skill));
    const char *name = name_at(listing, listing->next);
    struct error failure;
    if (err || !name || json_array_size(listing->entries) == PAGE_SKILLS ||
        listing->request->cancelled)
        end_listing(listing, err);
    else if (skill_get_held(listing->request->session, name,
                            (struct json_callback){on_listed, listing}, &failure) < 0)
        end_listing(listing, &failure);
    else
        listing->next++;
}

/* A cursor is the name to go on with. */
void mcp_skills_list(struct mcp_request *request)
{
    const char *cursor = mcp_read_cursor(request);
    struct error err;
    if (!cursor)
        return;
    if (mcp_peek_session(request, NULL, &err) < 0) {
        mcp_refuse(request, &err);
        return;
    }
    struct listing *listing = memory_alloc(sizeof(*listing));
    *listing = (struct listing){request, skill_list_held(request->session), 0, json_array()};
    while (name_at(listing, listing->next) && strcmp(name_at(listing, listing->next), cursor) < 0)
        listing->next++;
    on_listed(listing, NULL, NULL);
}

static void on_got(void *context, json_t *reply, const struct error *err)
{
    struct mcp_request *request = context;
    json_auto_t *skill = reply;
    const char *obstacle = err ? NULL : find_obstacle(skill);
    auto_free char *refusal =
        obstacle ? memory_format("the skill \"%s\" breaks the extension's rules: %s",
                                 fields_string(skill, "name", ""), obstacle)
                 : NULL;
    if (err)
        mcp_resource_refuse(request, err);
    else if (refusal)
        mcp_fail(request, MCP_INVALID_PARAMS, refusal);
    else
        mcp_answer(request, json_pack("{so}", "skill", describe(skill)));
}

void mcp_skills_get(struct mcp_request *request)
{
    const char *text = mcp_string(request->params, "uri");
    auto_mcp_uri struct mcp_uri uri = {0};
    struct error err;
    if (!text || mcp_uri_parse(text, &uri, &err) < 0 || !uri.skill ||
        strcmp(uri.path, SKILL_MAIN_FILE) != 0)
        mcp_fail(request, MCP_INVALID_PARAMS, "\"uri\" must be skill://NAME/" SKILL_MAIN_FILE);
    else if (mcp_peek_session(request, NULL, &err) < 0 ||
             skill_get_held(request->session, uri.skill, (struct json_callback){on_got, request},
                            &err) < 0)
        mcp_resource_refuse(request, &err);
}

static void on_read(void *context, struct buffer *bytes, const struct error *err)
{
    struct mcp_request *request = context;
    auto_free char *path = request->state;
    if (err)
        mcp_resource_refuse(request, err);
    else
        mcp_resource_answer(request, path, bytes);
}

void mcp_skills_read(struct mcp_request *request, const struct mcp_uri *uri)
{
    struct error err;
    request->state = memory_strdup(uri->path);
    if (skill_read_held(request->session, uri->skill, uri->path, on_read, request, &err) < 0)
        on_read(request, NULL, &err);
}

/* `prefix` is "" or ends with a slash. A skill has no empty directories. */
static json_t *list_children(const json_t *skill, const char *prefix)
{
    json_auto_t *seen = json_object();
    json_t *children = json_array();
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (fields_get(skill, "files"), index, file) {
        const char *whole = fields_string(file, "path", "");
        if (strncmp(whole, prefix, strlen(prefix)) != 0)
            continue;
        size_t size = strlen(prefix) + strcspn(whole + strlen(prefix), "/");
        auto_free char *path = memory_format("%.*s", (int)size, whole);
        if (json_object_get(seen, path))
            continue;
        (void)json_object_set_new(seen, path, json_true());
        (void)json_array_append_new(
            children,
            json_pack("{so ss so sO*}", "uri",
                      mcp_uri_of_skill(fields_string(skill, "name", ""), path), "name",
                      path + strlen(prefix), "mimeType",
                      whole[size] ? json_string(MCP_DIRECTORY_TYPE) : mcp_media_type(path), "size",
                      whole[size] ? NULL : fields_get(file, "size_bytes")));
    }
    return children;
}

static void on_directory(void *context, json_t *reply, const struct error *err)
{
    struct mcp_request *request = context;
    auto_free char *prefix = request->state;
    json_auto_t *skill = reply;
    json_auto_t *children = list_children(skill, prefix);
    if (err)
        mcp_resource_refuse(request, err);
    else if (!json_array_size(children))
        mcp_fail(request, MCP_INVALID_PARAMS, "the skill has no such directory");
    else
        mcp_answer(request, json_pack("{sO}", "resources", children));
}

void mcp_skills_read_directory(struct mcp_request *request, const struct mcp_uri *uri)
{
    struct error err;
    request->state = memory_format("%s%s", uri->path, *uri->path ? "/" : "");
    if (skill_get_held(request->session, uri->skill, (struct json_callback){on_directory, request},
                       &err) < 0)
        on_directory(request, NULL, &err);
}
