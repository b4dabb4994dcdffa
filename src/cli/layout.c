#include "layout.h"

#include "hutch/base/fd.h"
#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024, SHA256_BYTES = 32 };

/* Where the kernel's name for a machine is not OCI's. */
static const struct {
    const char *machine;
    const char *architecture;
} architectures[] = {{"x86_64", "amd64"}, {"aarch64", "arm64"}};

static json_t *own_architecture(void)
{
    struct utsname system = {0};
    (void)uname(&system);
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (strcmp(system.machine, architectures[i].machine) == 0)
            return json_string(architectures[i].architecture);
    return json_string(system.machine);
}

/* Returns the file's size. */
static int64_t hash_file(const char *path, char hex[2 * SHA256_BYTES + 1])
{
    auto_close int fd = fd_open(AT_FDCWD, path, O_RDONLY, 0);
    if (fd < 0)
        return fd;
    gnutls_hash_hd_t hash = NULL;
    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) < 0)
        abort();
    auto_free char *space = memory_alloc(CHUNK_BYTES);
    int64_t size_bytes = 0;
    ssize_t got = 0;
    for (; (got = read(fd, space, CHUNK_BYTES)) > 0; size_bytes += got)
        (void)gnutls_hash(hash, space, (size_t)got);
    size_bytes = got < 0 ? -errno : size_bytes;
    unsigned char digest[SHA256_BYTES];
    gnutls_hash_deinit(hash, digest);
    id_hex(hex, digest, sizeof(digest));
    return size_bytes;
}

int layout_adopt(const char *layout, const char *path, const char *media_type, json_t **descriptor,
                 struct error *err)
{
    char hex[2 * SHA256_BYTES + 1] = "";
    int64_t size_bytes = hash_file(path, hex);
    if (size_bytes < 0)
        return error_set(err, (int)size_bytes, "read %s", path);
    auto_free char *blob = memory_format("%s/blobs/sha256/%s", layout, hex);
    if (rename(path, blob) < 0)
        return error_set(err, -errno, "make %s", blob);
    *descriptor = json_pack("{ss ss+ sI}", "mediaType", media_type, "digest", "sha256:", hex,
                            "size", (json_int_t)size_bytes);
    return 0;
}

json_t *layout_read(const char *layout, const char *file, struct error *err)
{
    auto_free char *path = memory_format("%s/%s", layout, file);
    json_error_t failure;
    json_t *value = json_load_file(path, 0, &failure);
    if (!value)
        (void)error_refuse(err, ERROR_INVALID_ARGUMENT, "read %s: %s", path, failure.text);
    return value;
}

int layout_write(const char *layout, const char *file, const json_t *value, struct error *err)
{
    auto_free char *path = memory_format("%s/%s", layout, file);
    if (json_dump_file(value, path, JSON_COMPACT) < 0)
        return error_set(err, -errno, "write %s", path);
    return 0;
}

static int add_json(const char *layout, const json_t *value, const char *media_type,
                    json_t **descriptor, struct error *err)
{
    auto_free char *path = memory_format("%s/draft", layout);
    int rc = layout_write(layout, "draft", value, err);
    return rc < 0 ? rc : layout_adopt(layout, path, media_type, descriptor, err);
}

int layout_begin(const char *layout, struct error *err)
{
    static const char *const directories[] = {"", "/blobs", "/blobs/sha256"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        auto_free char *path = memory_format("%s%s", layout, directories[i]);
        if (mkdir(path, 0700) < 0)
            return error_set(err, -errno, "make %s", path);
    }
    json_auto_t *marker = json_pack("{ss}", "imageLayoutVersion", "1.0.0");
    return layout_write(layout, "oci-layout", marker, err);
}

static int write_index(const char *layout, json_t *descriptor, struct error *err)
{
    (void)json_object_set_new(
        descriptor, "annotations",
        json_pack("{ss}", "org.opencontainers.image.ref.name", LAYOUT_IMAGE_NAME));
    json_auto_t *index = json_pack("{si s[O]}", "schemaVersion", 2, "manifests", descriptor);
    return layout_write(layout, "index.json", index, err);
}

int layout_make(const char *layout, const char *layer_path, json_t *config, json_t **descriptor,
                struct error *err)
{
    json_auto_t *layer = NULL;
    int rc = layout_begin(layout, err);
    if (rc == 0)
        rc = layout_adopt(layout, layer_path, OCI_TYPE("layer.v1.tar"), &layer, err);
    if (rc < 0)
        return rc;
    json_auto_t *image = json_pack("{so ss sO s{ss s[O]}}", "architecture", own_architecture(),
                                   "os", "linux", "config", config, "rootfs", "type", "layers",
                                   "diff_ids", json_object_get(layer, "digest"));
    json_auto_t *settings = NULL;
    rc = add_json(layout, image, OCI_TYPE("config.v1+json"), &settings, err);
    if (rc < 0)
        return rc;
    json_auto_t *manifest =
        json_pack("{si ss sO s[O]}", "schemaVersion", 2, "mediaType", OCI_TYPE("manifest.v1+json"),
                  "config", settings, "layers", layer);
    json_auto_t *top = NULL;
    rc = add_json(layout, manifest, OCI_TYPE("manifest.v1+json"), &top, err);
    if (rc == 0)
        rc = write_index(layout, top, err);
    if (rc == 0)
        *descriptor = json_incref(top);
    return rc;
}
