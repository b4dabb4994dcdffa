#include "image_stream.h"

#include "request.h"

#include "hutch/base/id.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <unistd.h>

enum { PIECE_BYTES = 256 * 1024 };

void image_stream_open(struct image_stream *stream, struct image_extent extent,
                       struct image_budget *budget)
{
    *stream = (struct image_stream){extent, budget, .space = memory_alloc((size_t)2 * PIECE_BYTES)};
    sha256_init(&stream->hash);
}

void image_stream_close(struct image_stream *stream)
{
    decoder_free(take_ptr(&stream->decoder));
    free(take_ptr(&stream->space));
}

/* Gives less than a whole piece only at the end. */
static int read_piece(struct image_extent *rest, char *space, struct error *err)
{
    size_t size = 0;
    for (ssize_t got = 1; got && size < PIECE_BYTES; size += (size_t)got) {
        size_t wanted = PIECE_BYTES - size;
        got = request_cancelled() ? -1
              : rest->offset < 0  ? read(rest->fd, space + size, wanted)
                                  : pread(rest->fd, space + size,
                                          number_min(wanted, rest->size_bytes), rest->offset);
        if (got < 0)
            return error_set(err, request_cancelled() ? -ECANCELED : -errno, "read the archive");
        if (rest->offset >= 0)
            *rest = (struct image_extent){rest->fd, rest->offset + got, rest->size_bytes - got};
    }
    return (int)size;
}

static int refill(struct image_stream *stream, struct error *err)
{
    int got = read_piece(&stream->rest, stream->space, err);
    if (got < 0)
        return got;
    stream->window.in = stream->space;
    stream->window.in_bytes = (size_t)got;
    stream->read_bytes += (uint64_t)got;
    stream->is_drained = got < PIECE_BYTES;
    if (!stream->decoder)
        stream->decoder = decoder_new(stream->space, (size_t)got);
    return 0;
}

static int refuse(const struct image_stream *stream, const char *fault, struct error *err)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "its %s data %s",
                        decoder_name(stream->decoder), fault);
}

int image_stream_next(struct image_stream *stream, const char **piece, struct error *err)
{
    struct decoder_window *window = &stream->window;
    *piece = window->out = stream->space + PIECE_BYTES;
    window->out_bytes = PIECE_BYTES;
    for (bool is_spent = false; window->out_bytes && !is_spent;) {
        if (!window->in_bytes && !stream->is_drained && refill(stream, err) < 0)
            return -EIO;
        size_t before = window->in_bytes + window->out_bytes;
        if (decoder_step(stream->decoder, window) < 0)
            return refuse(stream, "is damaged", err);
        is_spent = stream->is_drained && window->in_bytes + window->out_bytes == before;
        if (is_spent && !decoder_is_at_rest(stream->decoder))
            return refuse(stream, "ends too soon", err);
    }
    size_t size = PIECE_BYTES - window->out_bytes;
    stream->decoded_bytes += size;
    sha256_update(&stream->hash, size, (const uint8_t *)*piece);
    return image_budget_count_bytes(stream->budget, size, err) < 0 ? -EFBIG : (int)size;
}

void image_stream_name(struct sha256_ctx *hash, char digest[IMAGE_DIGEST_SIZE])
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof(bytes), bytes);
    memcpy(digest, IMAGE_DIGEST_PREFIX, sizeof(IMAGE_DIGEST_PREFIX));
    id_hex(digest + strlen(IMAGE_DIGEST_PREFIX), bytes, sizeof(bytes));
}

int image_stream_hash(struct image_extent extent, char digest[IMAGE_DIGEST_SIZE], struct error *err)
{
    auto_free char *space = memory_alloc(PIECE_BYTES);
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (int got = 0; (got = read_piece(&extent, space, err));) {
        if (got < 0)
            return got;
        sha256_update(&hash, (size_t)got, (const uint8_t *)space);
    }
    image_stream_name(&hash, digest);
    return 0;
}
