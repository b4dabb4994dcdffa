/* The first bytes of a session's connection. More bytes never change a verdict, and the server name
 * does not depend on how the hello is cut into records. */
#include "../../src/net/egress/opening.h"
#include "harness.h"

enum { RECORD_HEAD_BYTES = 5 };

static void check_records(const char *data, size_t size, enum hello hello, const struct host *name)
{
    size_t length = (size_t)((unsigned char)data[3] << 8 | (unsigned char)data[4]);
    if (RECORD_HEAD_BYTES + length != size)
        return;
    auto_buffer struct buffer records = {0};
    auto_pieces struct pieces in = pieces_of(data + RECORD_HEAD_BYTES, length, IN_PIECES);
    while (pieces_next(&in)) {
        buffer_append(&records, data, 3);
        buffer_append(&records, (char[]){(char)(in.size >> 8), (char)in.size}, 2);
        buffer_append(&records, in.data, in.size);
    }
    struct host again;
    CHECK(opening_read_hello(records.data, records.size, &again) == hello);
    CHECK(hello != HELLO_NAMED || host_equal(name, &again));
}

void fuzz(const char *data, size_t size)
{
    struct host name;
    enum opening opening = opening_classify(data, size);
    enum hello hello = opening_read_hello(data, size, &name);

    auto_pieces struct pieces in = pieces_of(data, size, IN_PIECES);
    for (int i = 0; i < 16 && pieces_next(&in); i++) {
        struct host early_name;
        enum opening early = opening_classify(data, size - in.left);
        enum hello early_hello = opening_read_hello(data, size - in.left, &early_name);
        CHECK(early == OPENING_UNDECIDED || early == opening);
        CHECK(early_hello == HELLO_PARTIAL || early_hello == hello);
        CHECK(early_hello != HELLO_NAMED || host_equal(&name, &early_name));
    }
    if (hello == HELLO_NAMED || hello == HELLO_NAMELESS)
        check_records(data, size, hello, &name);
}
