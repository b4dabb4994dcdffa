#include "image_plan.h"

#include "hutch/base/memory.h"

#include <errno.h>
#include <stdio.h>

#if defined(__aarch64__)
#define PLATFORM "linux/arm64"
#define BASE_VARIANT "v8"
#else
#define PLATFORM "linux/amd64"
#define BASE_VARIANT "v1"
#endif

/* What `hutch image pull` calls the image, to tell it from its signatures. */
#define DEFAULT_REF "image"

enum { MAX_DOCUMENTS = 1000, MAX_LISTED_BYTES = 600 };

static const char *const config_types[] = {"application/vnd.oci.image.config.v1+json",
                                           "application/vnd.docker.container.image.v1+json"};
/* Signatures and attestations have an image's form, and only their layers give them away. */
static const char *const attachment_marks[] = {"cosign", "sigstore", "dsse", "in-toto"};
static const char *const name_keys[] = {"org.opencontainers.image.ref.name",
                                        "io.containerd.image.name"};

struct search {
    const struct image_archive *archive;
    json_t *trail;  /* The indexes that lead to here. */
    json_t *found;  /* From a digest to {manifest, config, indexes}. */
    json_t *others; /* Its keys are the platforms that were passed over. */
    size_t documents;
};

const char *image_plan_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int parse(const struct buffer *bytes, const char *name, json_t **document, struct error *err)
{
    json_error_t syntax;
    *document = json_loadb(buffer_text(bytes), bytes->size, JSON_ALLOW_NUL, &syntax);
    return *document ? 0
                     : error_refuse(err, ERROR_INVALID_ARGUMENT, "%.500s is not valid JSON: %s",
                                    name, syntax.text);
}

int image_plan_load(const struct image_archive *archive, const char *digest, json_t **document,
                    struct error *err)
{
    auto_buffer struct buffer bytes = {0};
    int rc = image_archive_read_blob(archive, digest, &bytes, err);
    return rc < 0 ? rc : parse(&bytes, digest, document, err);
}

static int load_member(const struct image_archive *archive, const char *name,
                       struct image_extent *extent, json_t **document, struct error *err)
{
    auto_buffer struct buffer bytes = {0};
    int rc = image_archive_find(archive, name, extent, err);
    if (rc == 0)
        rc = image_archive_read(*extent, name, &bytes, err);
    return rc < 0 ? rc : parse(&bytes, name, document, err);
}

static const char *list_keys(json_t *object, struct buffer *text)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, key, value)
        if (text->size < MAX_LISTED_BYTES)
            buffer_printf(text, "%s%.200s", text->size ? ", " : "", key);
    return text->size ? text->data : "none";
}

/* For a configuration, or a descriptor's platform. One that names none suits every machine. */
static bool suits(const json_t *platform, json_t *others)
{
    const char *os = image_plan_text(platform, "os");
    const char *architecture = image_plan_text(platform, "architecture");
    auto_free char *name = memory_format("%.50s/%.50s", *os ? os : "linux", architecture);
    if (strcmp(name, PLATFORM) == 0 || strcmp(name, "linux/") == 0)
        return true;
    if (strcmp(os, "unknown") != 0)
        (void)json_object_set_new_nocheck(others, name, json_null());
    return false;
}

static int refuse_platform(json_t *others, struct error *err)
{
    auto_buffer struct buffer text = {0};
    if (!json_object_size(others))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the archive holds no image");
    return error_refuse(err, ERROR_INVALID_ARGUMENT,
                        "the image is for %s, and this machine is " PLATFORM,
                        list_keys(others, &text));
}

static int refuse_choice(const char *ref, json_t *names, struct error *err)
{
    auto_buffer struct buffer text = {0};
    int rc = *ref ? error_refuse(err, ERROR_INVALID_ARGUMENT,
                                 "the archive has no one image called \"%s\"", ref)
                  : error_refuse(err, ERROR_INVALID_ARGUMENT, "the archive holds several images");
    return error_hint(err, rc, "Choose one with \"ref\". Its names are: %s.",
                      list_keys(names, &text));
}

static bool is_image(const json_t *manifest)
{
    const char *layer_type =
        image_plan_text(json_array_get(json_object_get(manifest, "layers"), 0), "mediaType");
    for (size_t i = 0; i < COUNT_OF(attachment_marks); i++)
        if (strstr(layer_type, attachment_marks[i]))
            return false;
    const char *type = image_plan_text(json_object_get(manifest, "config"), "mediaType");
    return strcmp(type, config_types[0]) == 0 || strcmp(type, config_types[1]) == 0;
}

static int consider(struct search *search, const char *digest, json_t *manifest, struct error *err)
{
    json_auto_t *config = NULL;
    if (!is_image(manifest))
        return 0;
    int rc = image_plan_load(search->archive,
                             image_plan_text(json_object_get(manifest, "config"), "digest"),
                             &config, err);
    if (rc < 0 || !suits(config, search->others))
        return rc;
    json_t *known = json_object_get(search->found, digest);
    if (known)
        (void)json_array_extend(json_object_get(known, "indexes"), search->trail);
    else
        (void)json_object_set_new(search->found, digest,
                                  json_pack("{sO sO so}", "manifest", manifest, "config", config,
                                            "indexes", json_copy(search->trail)));
    return 0;
}

/* Best first. A variant may need a newer processor, and a pull brings only one of an index's. */
enum rank { RANK_PLAIN, RANK_VARIANT, RANK_MISSING, RANKS };

static enum rank rank_of(const struct search *search, const json_t *descriptor)
{
    struct error ignored;
    struct image_extent extent = {0};
    const char *digest = image_plan_text(descriptor, "digest");
    const char *variant = image_plan_text(json_object_get(descriptor, "platform"), "variant");
    if (image_archive_find_blob(search->archive, digest, &extent, &ignored) < 0)
        return RANK_MISSING;
    return *variant && strcmp(variant, BASE_VARIANT) != 0 ? RANK_VARIANT : RANK_PLAIN;
}

/* Returns 1 if it leads to an image for this machine. Within a rank, the first is the best. */
static int follow(struct search *search, const json_t *descriptor, struct error *err)
{
    const char *digest = image_plan_text(descriptor, "digest");
    size_t depth = json_array_size(search->trail);
    size_t count = json_object_size(search->found);
    json_auto_t *document = NULL;
    if (!suits(json_object_get(descriptor, "platform"), search->others))
        return 0;
    if (++search->documents > MAX_DOCUMENTS || depth > IMAGE_MAX_INDEX_DEPTH)
        return error_refuse(err, ERROR_TOO_LARGE,
                            "a layout has at most %d manifests, in indexes at most %d deep",
                            MAX_DOCUMENTS, IMAGE_MAX_INDEX_DEPTH);
    int rc = image_plan_load(search->archive, digest, &document, err);
    const json_t *children = json_object_get(document, "manifests");
    if (rc == 0 && !children)
        rc = consider(search, digest, document, err);
    (void)json_array_append_new(search->trail, json_string(digest));
    for (enum rank rank = RANK_PLAIN; rank < RANKS; rank++)
        for (size_t i = 0; rc == 0 && i < json_array_size(children); i++)
            if (rank_of(search, json_array_get(children, i)) == rank)
                rc = follow(search, json_array_get(children, i), err);
    (void)json_array_remove(search->trail, depth);
    return rc ? rc
              : json_object_size(search->found) > count || json_object_get(search->found, digest);
}

/* Gives the descriptors that have that name or digest, and notes what each of them is called. */
static json_t *pick(const json_t *descriptors, const char *ref, json_t *names)
{
    json_t *picked = json_array();
    size_t index = 0;
    json_t *descriptor = NULL;
    json_array_foreach (descriptors, index, descriptor) {
        const json_t *annotations = json_object_get(descriptor, "annotations");
        const char *shown = image_plan_text(descriptor, "digest");
        bool matches = strcmp(shown, ref) == 0;
        for (size_t i = 0; i < COUNT_OF(name_keys); i++) {
            const char *name = image_plan_text(annotations, name_keys[i]);
            shown = *name ? name : shown;
            matches = matches || strcmp(name, ref) == 0;
        }
        (void)json_object_set_new(names, shown, json_null());
        if (matches)
            (void)json_array_append(picked, descriptor);
    }
    return picked;
}

static int choose_from_index(struct image_plan *plan, const struct image_archive *archive,
                             const json_t *descriptors, const char *ref, struct error *err)
{
    json_auto_t *names = json_object();
    json_auto_t *picked = pick(descriptors, *ref ? ref : DEFAULT_REF, names);
    json_auto_t *trail = json_array();
    json_auto_t *found = json_object();
    json_auto_t *others = json_object();
    struct search search = {archive, trail, found, others};
    if (*ref || json_array_size(picked))
        descriptors = picked;
    for (size_t i = 0; i < json_array_size(descriptors); i++)
        if (follow(&search, json_array_get(descriptors, i), err) < 0)
            return -EINVAL;
    if (json_object_size(found) > 1 || !json_array_size(descriptors))
        return refuse_choice(ref, names, err);
    void *only = json_object_iter(found);
    if (!only)
        return refuse_platform(others, err);
    (void)snprintf(plan->digest, sizeof(plan->digest), "%s", json_object_iter_key(only));
    (void)json_unpack(json_object_iter_value(only), "{sO sO sO}", "manifest", &plan->manifest,
                      "config", &plan->config, "indexes", &plan->indexes);
    return 0;
}

static int choose_from_list(struct image_plan *plan, const json_t *list, const char *ref,
                            struct error *err)
{
    json_auto_t *names = json_object();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (list, index, item) {
        const json_t *tags = json_object_get(item, "RepoTags");
        for (size_t i = 0; i < json_array_size(tags); i++)
            (void)json_object_set(names, json_string_value(json_array_get(tags, i)), item);
    }
    item = *ref ? json_object_get(names, ref) : json_array_get(list, 0);
    if (!item && !*ref)
        return refuse_platform(NULL, err);
    if (!item || (!*ref && json_array_size(list) > 1))
        return refuse_choice(ref, names, err);
    plan->manifest = json_incref(item);
    return 0;
}

/* This format keeps no manifest, so the image is known by its configuration's digest, which is
 * that file's name too. */
static int choose_saved(struct image_plan *plan, const struct image_archive *archive,
                        const char *ref, struct error *err)
{
    struct image_extent extent = {0};
    json_auto_t *list = NULL;
    json_auto_t *others = json_object();
    if (load_member(archive, "manifest.json", &extent, &list, err) < 0 ||
        choose_from_list(plan, list, ref, err) < 0)
        return -EINVAL;
    const char *name = image_plan_text(plan->manifest, "Config");
    if (load_member(archive, name, &extent, &plan->config, err) < 0 ||
        image_stream_hash(extent, plan->digest, err) < 0)
        return -EINVAL;
    if (!strstr(name, plan->digest + strlen(IMAGE_DIGEST_PREFIX)))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "%.500s is corrupt: its bytes have the digest %s", name, plan->digest);
    return suits(plan->config, others) ? 0 : refuse_platform(others, err);
}

static int find_layer(const struct image_archive *archive, const json_t *item,
                      struct image_layer *layer, struct error *err)
{
    if (json_is_string(item))
        return image_archive_find(archive, json_string_value(item), &layer->extent, err);
    layer->digest = image_plan_text(item, "digest");
    if (strstr(image_plan_text(item, "mediaType"), "+encrypted"))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "it is encrypted");
    return image_archive_find_blob(archive, layer->digest, &layer->extent, err);
}

static int find_layers(struct image_plan *plan, const struct image_archive *archive,
                       const char *key, struct error *err)
{
    const json_t *items = json_object_get(plan->manifest, key);
    const json_t *diff_ids = json_object_get(json_object_get(plan->config, "rootfs"), "diff_ids");
    size_t count = json_array_size(items);
    /* Or a signed manifest could pass for the configuration of an empty image, with its digest. */
    if (!json_is_object(json_object_get(plan->config, "rootfs")))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the image's configuration has no rootfs");
    if (count > IMAGE_MAX_LAYERS)
        return error_refuse(err, ERROR_TOO_LARGE, "an image has at most %d layers",
                            IMAGE_MAX_LAYERS);
    if (count != json_array_size(diff_ids))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "the image has %zu layers, and its configuration has %zu diff_ids",
                            count, json_array_size(diff_ids));
    plan->layers = memory_alloc((count + 1) * sizeof(*plan->layers));
    plan->layer_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *diff_id = json_string_value(json_array_get(diff_ids, i));
        plan->layers[i].diff_id = diff_id ? diff_id : "";
        if (find_layer(archive, json_array_get(items, i), &plan->layers[i], err) < 0)
            return error_wrap(err, -EINVAL, "layer %zu of %zu", i + 1, count);
    }
    return 0;
}

int image_plan_make(struct image_plan *plan, const struct image_archive *archive, const char *ref,
                    struct error *err)
{
    if (!archive->top) {
        plan->layers = memory_alloc(sizeof(*plan->layers));
        plan->layers[plan->layer_count++].extent = archive->whole;
        return *ref ? refuse_choice(ref, NULL, err) : 0;
    }
    struct image_extent extent = {0};
    json_auto_t *index = NULL;
    bool has_list = image_archive_find(archive, "manifest.json", &extent, err) == 0;
    bool is_layout = image_archive_find(archive, "oci-layout", &extent, err) == 0;
    if (is_layout && load_member(archive, "index.json", &extent, &index, err) < 0)
        return -EINVAL;
    /* Newer versions of Docker write both forms, but may leave the index empty. */
    const json_t *descriptors = json_object_get(index, "manifests");
    bool is_saved = !is_layout || (has_list && !json_array_size(descriptors));
    if (!is_saved && !json_array_size(descriptors))
        return refuse_platform(NULL, err);
    int rc = is_saved ? choose_saved(plan, archive, ref, err)
                      : choose_from_index(plan, archive, descriptors, ref, err);
    return rc < 0 ? rc : find_layers(plan, archive, is_saved ? "Layers" : "layers", err);
}

void image_plan_free(struct image_plan *plan)
{
    json_decref(plan->indexes);
    json_decref(plan->manifest);
    json_decref(plan->config);
    free(plan->layers);
}
