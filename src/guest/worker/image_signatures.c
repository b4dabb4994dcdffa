#include "image_signatures.h"

#include "image_plan.h"

#include "hutch/base/base64.h"
#include "hutch/base/memory.h"

#define BUNDLE_TYPE "application/vnd.dev.sigstore.bundle"

enum { MAX_MANIFEST_BYTES = 1024 * 1024, MAX_LOOKS = 1000 };

struct harvest {
    const struct image_archive *archive;
    struct buffer *result;
    size_t count;
    size_t looks;
};

static void put(struct harvest *harvest, enum image_signature kind, const struct buffer *payload,
                const char *encoded)
{
    auto_buffer struct buffer signature = {0};
    if (harvest->count == IMAGE_MAX_SIGNATURES ||
        base64_decode(&signature, encoded, strlen(encoded)) < 0 ||
        payload->size + signature.size > IMAGE_MAX_SIGNED_BYTES)
        return;
    harvest->count++;
    wire_put_u32(harvest->result, 1);
    wire_put_u32(harvest->result, kind);
    wire_put_bytes(harvest->result, buffer_text(payload), payload->size);
    wire_put_bytes(harvest->result, buffer_text(&signature), signature.size);
}

static void take_bundle(struct harvest *harvest, const char *digest)
{
    struct error ignored;
    json_auto_t *bundle = NULL;
    auto_buffer struct buffer payload = {0};
    (void)image_plan_load(harvest->archive, digest, &bundle, &ignored);
    const json_t *envelope = json_object_get(bundle, "dsseEnvelope");
    const json_t *signatures = json_object_get(envelope, "signatures");
    const char *encoded = image_plan_text(envelope, "payload");
    if (base64_decode(&payload, encoded, strlen(encoded)) < 0)
        return;
    for (size_t i = 0; i < json_array_size(signatures); i++)
        put(harvest, IMAGE_DSSE, &payload, image_plan_text(json_array_get(signatures, i), "sig"));
}

static void take_layer(struct harvest *harvest, const json_t *layer)
{
    struct error ignored;
    auto_buffer struct buffer payload = {0};
    const char *digest = image_plan_text(layer, "digest");
    const char *signature = image_plan_text(json_object_get(layer, "annotations"),
                                            "dev.cosignproject.cosign/signature");
    bool is_bundle =
        strncmp(image_plan_text(layer, "mediaType"), BUNDLE_TYPE, strlen(BUNDLE_TYPE)) == 0;
    if ((!is_bundle && !*signature) || ++harvest->looks > MAX_LOOKS)
        return;
    if (is_bundle)
        take_bundle(harvest, digest);
    else if (image_archive_read_blob(harvest->archive, digest, &payload, &ignored) == 0)
        put(harvest, IMAGE_SIMPLE_SIGNING, &payload, signature);
}

static void take_manifest(struct harvest *harvest, const char *name)
{
    struct error ignored;
    struct image_extent extent = {0};
    auto_buffer struct buffer bytes = {0};
    if (image_archive_find(harvest->archive, name, &extent, &ignored) < 0 ||
        extent.size_bytes > MAX_MANIFEST_BYTES ||
        image_archive_read(extent, name, &bytes, &ignored) < 0)
        return;
    json_auto_t *manifest = json_loadb(buffer_text(&bytes), bytes.size, 0, NULL);
    const json_t *layers = json_object_get(manifest, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++)
        take_layer(harvest, json_array_get(layers, i));
}

/* Every blob is looked at, because `cosign save` leaves a bundle's manifest out of the index. Where
 * a signature lies proves nothing anyway: it names what it signs. */
void image_signatures_put(const struct image_archive *archive, struct buffer *result)
{
    struct harvest harvest = {archive, result};
    auto_free char *blobs = archive->top ? memory_format("%sblobs/", archive->top) : NULL;
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach (archive->members, name, member)
        if (blobs && strncmp(name, blobs, strlen(blobs)) == 0)
            take_manifest(&harvest, name + strlen(archive->top));
    wire_put_u32(result, 0);
}
