/* A session's request to the egress proxy. Its end does not depend on how it arrives, and the head
 * that is passed on names the same host and has the same body. */
#include "../../src/net/egress/framing.h"
#include "../../src/net/egress/head.h"
#include "../../src/net/egress/opening.h"
#include "harness.h"

static size_t frame(const char *data, size_t size, enum delivery delivery, struct framing *framing)
{
    size_t used = 0;
    framing_begin(framing, FRAMING_REQUEST);
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);)
        used += framing_feed(framing, in.data, in.size);
    return used;
}

/* The steps of read_head() in talk.c. */
static bool accept_head(const char *data, size_t size, struct framing *framing, struct head *head)
{
    return frame(data, size, AT_ONCE, framing) == size && framing->phase != FRAMING_BROKEN &&
           framing->phase != FRAMING_HEAD && !head_parse(data, size, head);
}

static bool same_target(const struct target *one, const struct target *other)
{
    return one->port == other->port && host_equal(&one->host, &other->host);
}

static void check_passed(const struct head *head, const struct framing *framing,
                         const char *authorization)
{
    const struct target *target = head->has_target ? &head->target : &head->host;
    auto_buffer struct buffer out = {0};
    head_write(head, target, authorization, &out);
    CHECK(head_measure(out.data, out.size) == out.size);
    CHECK(!strcasestr(out.data, "\nProxy-Authorization:"));
    struct framing reframed;
    struct head again;
    CHECK(accept_head(out.data, out.size, &reframed, &again));
    CHECK(reframed.phase == framing->phase && reframed.opaque_bytes == framing->opaque_bytes);
    CHECK(again.has_host && same_target(&again.host, head->has_host ? &head->host : target));
    CHECK(authorization ? same_target(&again.target, target) : !again.has_target);
}

void fuzz(const char *data, size_t size)
{
    struct framing whole;
    struct framing split;
    size_t used = frame(data, size, AT_ONCE, &whole);
    CHECK(used <= size && frame(data, size, IN_PIECES, &split) == used);
    CHECK(whole.phase == split.phase && whole.keeps_alive == split.keeps_alive);

    size_t head_size = head_measure(data, size);
    struct head head;
    CHECK(head_size <= size);
    if (!head_size || !accept_head(data, head_size, &whole, &head))
        return;
    CHECK(!head_measure(data, head_size - 1));
    /* In a tunnel, one that is taken for another protocol would pass unchecked. */
    CHECK(opening_classify(data, head_size) == OPENING_HTTP);
    if (whole.parser.method == HTTP_CONNECT || !(head.has_target || head.has_host))
        return;
    check_passed(&head, &whole, NULL);
    check_passed(&head, &whole, "");
}
