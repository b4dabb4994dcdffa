/* What a viewer sends to a desktop. What passes does not depend on how it arrives, and a server
 * would read none of it as input. */
#include "../../src/net/rfb_filter.h"
#include "harness.h"

enum { GREETING_BYTES = 14 };

static bool filter(const char *data, size_t size, enum delivery delivery, struct buffer *out)
{
    struct rfb_filter state = {0};
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);)
        if (!rfb_filter_feed(&state, in.data, in.size, out))
            return false;
    return true;
}

/* A second reading of the messages that only ask to see. */
static size_t measure(const unsigned char *message, size_t left)
{
    enum { PIXEL_FORMAT = 0, ENCODINGS = 2, UPDATE = 3, CONTINUOUS_UPDATES = 150, FENCE = 248 };
    if (*message == ENCODINGS)
        return left < 4 ? left : 4 + 4 * (size_t)(message[2] << 8 | message[3]);
    if (*message == FENCE)
        return left < 9 ? left : 9 + (size_t)message[8];
    CHECK(*message == PIXEL_FORMAT || *message == UPDATE || *message == CONTINUOUS_UPDATES);
    return *message == PIXEL_FORMAT ? 20 : 10;
}

void fuzz(const char *data, size_t size)
{
    auto_buffer struct buffer whole = {0};
    auto_buffer struct buffer split = {0};
    CHECK(filter(data, size, AT_ONCE, &whole) == filter(data, size, IN_PIECES, &split));
    CHECK(whole.size <= size && same_bytes(&whole, &split));
    CHECK(whole.size < GREETING_BYTES || whole.data[GREETING_BYTES - 1] == 1);
    for (size_t at = GREETING_BYTES; at < whole.size;)
        at += measure((const unsigned char *)whole.data + at, whole.size - at);
}
