#include "gunzip.h"

#include "content.h"
#include "request.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE_BYTES = 128 * 1024, GZIP_ONLY = 16 };

/* Uses up the stream's input. `code` is zlib's last word, which carries over. */
static int expand(z_stream *stream, int *code, int to_fd)
{
    static unsigned char piece[PIECE_BYTES];
    do {
        if (*code == Z_STREAM_END)
            (void)inflateReset(stream);
        stream->next_out = piece;
        stream->avail_out = sizeof(piece);
        *code = inflate(stream, Z_NO_FLUSH);
        if (*code != Z_OK && *code != Z_STREAM_END && *code != Z_BUF_ERROR)
            return *code == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
        int rc = content_write(to_fd, (const char *)piece, sizeof(piece) - stream->avail_out);
        if (rc < 0)
            return rc;
    } while (stream->avail_in || (!stream->avail_out && *code != Z_STREAM_END));
    return 0;
}

static int64_t relay(z_stream *stream, int from_fd, int to_fd)
{
    static unsigned char piece[PIECE_BYTES];
    int code = Z_OK;
    for (int64_t count = 0; !request_cancelled();) {
        ssize_t got = read(from_fd, piece, sizeof(piece));
        if (got < 0)
            return -errno;
        if (got == 0)
            return code == Z_STREAM_END ? count : -EBADMSG;
        count += got;
        stream->next_in = piece;
        stream->avail_in = (uInt)got;
        int rc = expand(stream, &code, to_fd);
        if (rc < 0)
            return rc;
    }
    return -ECANCELED;
}

int64_t gunzip_relay(int from_fd, int to_fd)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
        return -ENOMEM;
    int64_t count = relay(&stream, from_fd, to_fd);
    (void)inflateEnd(&stream);
    return count;
}
