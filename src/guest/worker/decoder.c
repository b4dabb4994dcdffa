#include "decoder.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <bzlib.h>
#include <errno.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum { GZIP_ONLY = 16, MAX_WINDOW_LOG = 29 };

enum outcome { GOES_ON, ENDED, DAMAGED };

union stream {
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    bz_stream bzip2;
};

struct codec {
    const char *name;
    bool (*begin)(union stream *stream);
    enum outcome (*step)(union stream *stream, struct decoder_window *window);
    void (*end)(union stream *stream);
};

struct decoder {
    const struct codec *codec; /* NULL for none. */
    bool in_stream;
    union stream stream;
};

static void advance(struct decoder_window *window, size_t in_left, size_t out_left)
{
    *window = (struct decoder_window){window->in + (window->in_bytes - in_left), in_left,
                                      window->out + (window->out_bytes - out_left), out_left};
}

static bool begin_gzip(union stream *stream)
{
    return inflateInit2(&stream->gzip, MAX_WBITS + GZIP_ONLY) == Z_OK;
}

static enum outcome step_gzip(union stream *stream, struct decoder_window *window)
{
    z_stream *gzip = &stream->gzip;
    gzip->next_in = (Bytef *)window->in;
    gzip->avail_in = (uInt)window->in_bytes;
    gzip->next_out = (Bytef *)window->out;
    gzip->avail_out = (uInt)window->out_bytes;
    int rc = inflate(gzip, Z_NO_FLUSH);
    advance(window, gzip->avail_in, gzip->avail_out);
    return rc == Z_STREAM_END ? ENDED : rc == Z_OK || rc == Z_BUF_ERROR ? GOES_ON : DAMAGED;
}

static void end_gzip(union stream *stream)
{
    (void)inflateEnd(&stream->gzip);
}

static bool begin_zstd(union stream *stream)
{
    stream->zstd = ZSTD_createDStream();
    return stream->zstd &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static enum outcome step_zstd(union stream *stream, struct decoder_window *window)
{
    ZSTD_inBuffer in = {window->in, window->in_bytes};
    ZSTD_outBuffer out = {window->out, window->out_bytes};
    size_t rc = ZSTD_decompressStream(stream->zstd, &out, &in);
    advance(window, in.size - in.pos, out.size - out.pos);
    return ZSTD_isError(rc) ? DAMAGED : rc ? GOES_ON : ENDED;
}

static void end_zstd(union stream *stream)
{
    (void)ZSTD_freeDStream(stream->zstd);
}

static bool begin_xz(union stream *stream)
{
    return lzma_stream_decoder(&stream->xz, UINT64_C(1) << MAX_WINDOW_LOG, 0) == LZMA_OK;
}

static enum outcome step_xz(union stream *stream, struct decoder_window *window)
{
    lzma_stream *xz = &stream->xz;
    xz->next_in = (const uint8_t *)window->in;
    xz->avail_in = window->in_bytes;
    xz->next_out = (uint8_t *)window->out;
    xz->avail_out = window->out_bytes;
    lzma_ret rc = lzma_code(xz, LZMA_RUN);
    advance(window, xz->avail_in, xz->avail_out);
    return rc == LZMA_STREAM_END                   ? ENDED
           : rc == LZMA_OK || rc == LZMA_BUF_ERROR ? GOES_ON
                                                   : DAMAGED;
}

static void end_xz(union stream *stream)
{
    lzma_end(&stream->xz);
}

static bool begin_bzip2(union stream *stream)
{
    return BZ2_bzDecompressInit(&stream->bzip2, 0, 0) == BZ_OK;
}

static enum outcome step_bzip2(union stream *stream, struct decoder_window *window)
{
    bz_stream *bzip2 = &stream->bzip2;
    bzip2->next_in = (char *)window->in;
    bzip2->avail_in = (unsigned)window->in_bytes;
    bzip2->next_out = window->out;
    bzip2->avail_out = (unsigned)window->out_bytes;
    int rc = BZ2_bzDecompress(bzip2);
    advance(window, bzip2->avail_in, bzip2->avail_out);
    return rc == BZ_STREAM_END ? ENDED : rc == BZ_OK ? GOES_ON : DAMAGED;
}

static void end_bzip2(union stream *stream)
{
    (void)BZ2_bzDecompressEnd(&stream->bzip2);
}

static const struct codec gzip = {"gzip", begin_gzip, step_gzip, end_gzip};
static const struct codec zstd = {"zstd", begin_zstd, step_zstd, end_zstd};
static const struct codec xz = {"xz", begin_xz, step_xz, end_xz};
static const struct codec bzip2 = {"bzip2", begin_bzip2, step_bzip2, end_bzip2};

/* A tar begins with a file's name, so none of these is plain text of a likely kind. */
static const struct {
    size_t offset;
    const char *bytes;
    const struct codec *codec;
} magics[] = {
    {0, "\x1f\x8b\x08", &gzip}, {0, "\x28\xb5\x2f\xfd", &zstd},
    {1, "\x2a\x4d\x18", &zstd}, /* A frame to skip, which pzstd begins with. */
    {0, "\xfd\x37zXZ", &xz},    {4, "1AY&SY", &bzip2},
};

struct decoder *decoder_new(const char *head, size_t size)
{
    struct decoder *decoder = memory_alloc(sizeof(*decoder));
    for (size_t i = 0; i < COUNT_OF(magics) && !decoder->codec; i++) {
        size_t length = strlen(magics[i].bytes);
        if (size >= magics[i].offset + length &&
            memcmp(head + magics[i].offset, magics[i].bytes, length) == 0)
            decoder->codec = magics[i].codec;
    }
    return decoder;
}

static void end_stream(struct decoder *decoder)
{
    decoder->codec->end(&decoder->stream);
    memset(&decoder->stream, 0, sizeof(decoder->stream));
    decoder->in_stream = false;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->in_stream)
        end_stream(decoder);
    free(decoder);
}

int decoder_step(struct decoder *decoder, struct decoder_window *window)
{
    if (!decoder->codec) {
        size_t size = number_min(window->in_bytes, window->out_bytes);
        memcpy(window->out, window->in, size);
        advance(window, window->in_bytes - size, window->out_bytes - size);
        return 0;
    }
    while (!decoder->in_stream && window->in_bytes && !*window->in)
        advance(window, window->in_bytes - 1, window->out_bytes);
    if (!decoder->in_stream && !window->in_bytes)
        return 0;
    if (!decoder->in_stream && !decoder->codec->begin(&decoder->stream))
        return -ENOMEM;
    decoder->in_stream = true;
    enum outcome outcome = decoder->codec->step(&decoder->stream, window);
    if (outcome == ENDED)
        end_stream(decoder);
    return outcome == DAMAGED ? -EBADMSG : 0;
}

bool decoder_is_at_rest(const struct decoder *decoder)
{
    return !decoder->in_stream;
}

const char *decoder_name(const struct decoder *decoder)
{
    return decoder->codec ? decoder->codec->name : "plain";
}
