/* Finding images and describing them. */
#include "images.h"

#include "../pages.h"
#include "hutch/base/memory.h"
#include "hutch/core/image.h"
#include "hutch/data/text.h"
#include "hutch/store/images.h"

const struct field image_list_fields[] = {
    {"", FIELD_INCLUDE, .members = pages_fields},
    {0},
};

static json_t *json_of(const struct image_row *row)
{
    json_t *object = json_pack("{ss? ss ss sI sI}", "name", row->name, "digest", row->digest, "id",
                               row->id, "size_bytes", (json_int_t)row->size_bytes, "created_at_ms",
                               (json_int_t)row->created_at_ms);
    if (row->details)
        (void)json_object_update_missing_new(object, json_loads(row->details, 0, NULL));
    return object;
}

static void on_found(void *context, const struct image_row *row)
{
    *(json_t **)context = json_of(row);
}

int images_load(struct core *core, const char *name_or_digest, json_t **row, struct error *err)
{
    return store_find_image(core->store, name_or_digest, (struct image_visitor){on_found, row},
                            err);
}

static void on_listed(void *context, const struct image_row *row)
{
    (void)json_object_set_new(context, row->name ? row->name : row->digest, json_of(row));
}

int images_load_all(struct core *core, json_t **rows, struct error *err)
{
    json_auto_t *all = json_object();
    int rc = store_visit_images(core->store, (struct image_visitor){on_listed, all}, err);
    if (rc >= 0)
        *rows = json_incref(all);
    return rc < 0 ? rc : 0;
}

int images_refuse_missing(const char *name_or_digest, struct error *err)
{
    return error_refuse(err, ERROR_NOT_FOUND, "there is no image \"%s\"", name_or_digest);
}

int images_refuse_host(struct error *err)
{
    return error_refuse(err, ERROR_CONFLICT,
                        "the image \"" SPEC_HOST_IMAGE "\" is built in, and cannot be changed");
}

static int require(struct core *core, const char *name, json_t **row, struct error *err)
{
    int rc = images_load(core, name, row, err);
    if (rc)
        return rc < 0 ? rc : 0;
    rc = images_refuse_missing(name, err);
    if (json_object_get(core->images.recipes, name))
        return error_hint(err, rc, "The host's admin builds it with `hutch image build %s`.", name);
    return error_hint(err, rc,
                      "`hutch image ls` lists the images. The host's admin adds one with "
                      "`hutch image import` or `hutch image pull`.");
}

int images_find(struct core *core, const char *name_or_digest, json_t **facts, struct error *err)
{
    static const char *const kept[] = {"digest", "id", "user", "workdir", "env"};
    json_auto_t *row = NULL;
    int rc = require(core, name_or_digest, &row, err);
    if (rc < 0)
        return rc;
    *facts = json_object();
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        (void)json_object_set(*facts, kept[i], fields_get(row, kept[i]));
    return 0;
}

static json_t *describe_host(void)
{
    return json_pack("{ss sn si sn ss ss s[] sb s[]}", "name", SPEC_HOST_IMAGE, "digest",
                     "size_bytes", 0, "created_at", "user", SPEC_DEFAULT_USER, "workdir",
                     SPEC_DEFAULT_WORKDIR, "env", "signed", false, "warnings");
}

/* A variable's value may be a secret, as a template's may. */
static json_t *describe(json_t *row)
{
    json_t *names = json_array();
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (fields_get(row, "env"), name, value)
        (void)json_array_append_new(names, json_string(name));
    (void)json_object_set_new(row, "env", names);
    (void)json_object_set_new(row, "created_at",
                              text_time(fields_integer(row, "created_at_ms", 0)));
    (void)json_object_del(row, "created_at_ms");
    (void)json_object_del(row, "id");
    return row;
}

int image_get(struct core *core, const struct actor *actor, const char *name_or_digest,
              json_t **reply, struct error *err)
{
    json_t *row = NULL;
    bool is_host = strcmp(name_or_digest, SPEC_HOST_IMAGE) == 0;
    int rc = auth_permit(actor, ACCESS_INFO, err);
    if (rc == 0 && !is_host)
        rc = require(core, name_or_digest, &row, err);
    if (rc == 0)
        *reply = is_host ? describe_host() : describe(row);
    return rc;
}

int image_list(struct core *core, const struct actor *actor, const json_t *query, json_t **reply,
               struct error *err)
{
    json_auto_t *all = NULL;
    if (auth_permit(actor, ACCESS_INFO, err) < 0 || images_load_all(core, &all, err) < 0)
        return -1;
    (void)json_object_set_new(all, SPEC_HOST_IMAGE, json_null());
    json_auto_t *cursor = NULL;
    json_auto_t *keys = pages_of_keys(all, query, &cursor);
    json_auto_t *records = json_array();
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *record = NULL;
        if (image_get(core, actor, json_string_value(json_array_get(keys, i)), &record, err) < 0)
            return -1;
        (void)json_array_append_new(records, record);
    }
    *reply = json_pack("{sO sO}", "images", records, "next_cursor", cursor);
    return 0;
}
