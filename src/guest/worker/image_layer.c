#include "image_layer.h"

#include <errno.h>

struct reading {
    struct image_stream stream;
    bool is_padded;
    bool failed;
    struct error failure;
};

/* Some tools, umoci among them, end a layer with its last file's last byte. */
static la_ssize_t on_input(struct archive *tar, void *context, const void **data)
{
    static const char zeroes[3 * IMAGE_TAR_BLOCK_BYTES];
    (void)tar;
    struct reading *reading = context;
    const char *piece = NULL;
    int size =
        reading->failed ? -1 : image_stream_next(&reading->stream, &piece, &reading->failure);
    reading->failed = size < 0;
    *data = piece;
    if (size || reading->is_padded)
        return size < 0 ? ARCHIVE_FATAL : size;
    reading->is_padded = true;
    *data = zeroes;
    return sizeof(zeroes);
}

static int add_entries(struct archive *tar, struct reading *reading, struct image_tree *tree,
                       struct error *err)
{
    (void)archive_read_support_format_tar(tar);
    if (archive_read_open(tar, reading, NULL, on_input, NULL) != ARCHIVE_OK)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "it is not a tar");
    struct archive_entry *entry = NULL;
    int rc = 0;
    while ((rc = image_archive_next(tar, &entry, err)) > 0) {
        uint64_t end = (uint64_t)archive_filter_bytes(tar, 0);
        if (!archive_entry_sparse_count(entry))
            end += (uint64_t)archive_entry_size(entry);
        if (image_tree_add(tree, tar, entry, err) < 0)
            return -EINVAL;
        /* The padding must not stand in for content. */
        if (end > reading->stream.decoded_bytes && reading->is_padded)
            return image_archive_refuse(NULL, err);
    }
    return rc;
}

static int check_rest(struct image_stream *stream, const char *diff_id, struct error *err)
{
    const char *piece = NULL;
    for (int size = 0; (size = image_stream_next(stream, &piece, err));)
        if (size < 0)
            return size;
    char found[IMAGE_DIGEST_SIZE];
    image_stream_name(&stream->hash, found);
    if (strcmp(found, diff_id) == 0)
        return 0;
    return error_refuse(err, ERROR_INVALID_ARGUMENT,
                        "it is corrupt: its diff_id is %.200s, and its tar has the digest %s",
                        diff_id, found);
}

int image_layer_apply(const struct image_layer *layer, struct image_tree *tree, struct error *err)
{
    /* First, so that only the bytes that were signed reach a parser. */
    if (layer->digest && image_archive_verify(layer->extent, layer->digest, err) < 0)
        return -EINVAL;
    struct archive *tar = archive_read_new();
    if (!tar)
        return error_set(err, -ENOMEM, "read it");
    struct reading reading = {0};
    image_stream_open(&reading.stream, layer->extent, tree->budget);
    int rc = add_entries(tar, &reading, tree, err);
    (void)archive_read_free(tar);
    if (reading.failed) {
        *err = reading.failure;
        rc = -EINVAL;
    }
    if (rc == 0 && layer->diff_id)
        rc = check_rest(&reading.stream, layer->diff_id, err);
    image_stream_close(&reading.stream);
    image_tree_end_layer(tree);
    return rc;
}
