/* A body in signed chunks. What is sent on does not depend on how it arrives, and has the same data
 * with its framing as without. */
#include "../../src/net/broker/aws_chunks.h"
#include "harness.h"

static bool convert(const char *data, size_t size, bool keeps_framing, enum delivery delivery,
                    struct buffer *out)
{
    struct aws_chunks chunks = {keeps_framing};
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);)
        if (aws_chunks_feed(&chunks, in.data, in.size, out) < 0)
            return false;
    return aws_chunks_end(&chunks, out) == 0;
}

void fuzz(const char *data, size_t size)
{
    auto_buffer struct buffer bare = {0};
    auto_buffer struct buffer framed = {0};
    auto_buffer struct buffer split = {0};
    auto_buffer struct buffer unframed = {0};
    bool is_good = convert(data, size, false, AT_ONCE, &bare);
    CHECK(bare.size <= size);
    CHECK(convert(data, size, true, AT_ONCE, &framed) == is_good);
    CHECK(convert(data, size, true, IN_PIECES, &split) == is_good && same_bytes(&framed, &split));
    if (is_good)
        CHECK(convert(framed.data, framed.size, false, AT_ONCE, &unframed) &&
              same_bytes(&bare, &unframed));
}
