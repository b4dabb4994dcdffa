#include "package.h"

#include "document.h"
#include "hutch/base/id.h"
#include "hutch/base/memory.h"
#include "hutch/core/digest.h"
#include "paths.h"

#include <string.h>

void skill_listing_add(struct buffer *listing, const char *path, enum skill_entry kind,
                       const char *data, size_t size)
{
    wire_put_u32(listing, 1);
    wire_put_string(listing, path);
    wire_put_u32(listing, kind);
    wire_put_bytes(listing, data, size);
}

void skill_digest_write(char text[SKILL_DIGEST_SIZE], const void *data, size_t size)
{
    struct digest digest = digest_of(data, size);
    id_hex(stpcpy(text, SKILL_DIGEST_PREFIX), digest.bytes, sizeof(digest.bytes));
}

/* Clients pin these digests, so the lines that are hashed never change. No path has a newline. */
static void take_digest(struct skill_package *package)
{
    auto_buffer struct buffer lines = {0};
    package->manifest = json_array();
    for (size_t i = 0; i < package->count; i++) {
        const struct skill_file *file = &package->files[i];
        bool executable = file->kind == SKILL_EXECUTABLE;
        char digest[SKILL_DIGEST_SIZE];
        skill_digest_write(digest, file->data, file->size);
        buffer_printf(&lines, "%s %s %s\n", executable ? "755" : "644", digest, file->path);
        (void)json_array_append_new(package->manifest,
                                    json_pack("{ss sI sb ss}", "path", file->path, "size_bytes",
                                              (json_int_t)file->size, "executable", executable,
                                              "digest", digest));
    }
    skill_digest_write(package->digest, lines.data, lines.size);
}

int skill_package_read(const char *listing, size_t size, const char *directory,
                       struct skill_package *package, struct error *err)
{
    struct wire_reader reader = {.at = listing, .left = size};
    int rc = skill_paths_gather(&reader, package, err);
    if (rc < 0)
        return rc;
    struct skill_file *top = skill_paths_find_main(package);
    const struct skill_source source = {top->path, top->data, top->size,
                                        directory ? directory : package->folder};
    rc = skill_document_read(&source, &package->document, err);
    if (rc < 0)
        return rc;
    memcpy(top->path, SKILL_MAIN_FILE, sizeof(SKILL_MAIN_FILE));
    skill_paths_sort(package);
    take_digest(package);
    return 0;
}

json_t *skill_package_describe(const struct skill_package *package, const char *name)
{
    const struct skill_document *document = &package->document;
    json_t *warnings = json_copy(document->findings.errors);
    (void)json_array_extend(warnings, document->findings.warnings);
    return json_pack("{ss sO ss so sI}", "name", name, "description", document->description,
                     "digest", package->digest, "warnings", warnings, "size_bytes",
                     (json_int_t)package->size_bytes);
}

void skill_package_free(struct skill_package *package)
{
    for (size_t i = 0; i < package->count; i++)
        free(package->files[i].path);
    free(package->files);
    free(package->folder);
    json_decref(package->manifest);
    skill_document_free(&package->document);
    *package = (struct skill_package){0};
}
