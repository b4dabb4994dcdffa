#include "framing.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

enum { WITH_BODY = 0, WITHOUT_BODY = 1 };

static struct framing *framing_of(http_parser *parser)
{
    return container_of(parser, struct framing, parser);
}

static int on_head(http_parser *parser)
{
    struct framing *framing = framing_of(parser);
    unsigned status = parser->status_code;
    framing->phase = FRAMING_BODY;
    bool is_empty = framing->kind == FRAMING_RESPONSE_TO_HEAD || status / 100 == 1 ||
                    status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;
    /* An answer may come before a request has ended. */
    framing->keeps_alive = http_should_keep_alive(parser);
    if (is_empty)
        return WITHOUT_BODY;
    /* With no length this is the largest number, and the body ends with the connection. */
    framing->opaque_bytes = parser->flags & F_CHUNKED ? 0 : parser->content_length;
    return WITH_BODY;
}

static int on_chunk(http_parser *parser)
{
    struct framing *framing = framing_of(parser);
    framing->opaque_bytes = parser->content_length;
    framing->expected = parser->content_length ? '\r' : '\0';
    return 0;
}

static int on_complete(http_parser *parser)
{
    struct framing *framing = framing_of(parser);
    framing->phase = FRAMING_WHOLE;
    framing->keeps_alive = http_should_keep_alive(parser);
    framing->opaque_bytes = 0;
    return 0;
}

static void parse(struct framing *framing, const char *data, size_t size)
{
    static const http_parser_settings settings = {.on_headers_complete = on_head,
                                                  .on_chunk_header = on_chunk,
                                                  .on_message_complete = on_complete};
    (void)http_parser_execute(&framing->parser, &settings, data, size);
    if (HTTP_PARSER_ERRNO(&framing->parser) != HPE_OK) {
        framing->phase = FRAMING_BROKEN;
        framing->opaque_bytes = 0;
    }
}

void framing_begin(struct framing *framing, enum framing_kind kind)
{
    *framing = (struct framing){.kind = kind};
    http_parser_init(&framing->parser, kind == FRAMING_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
}

void framing_skip(struct framing *framing, size_t size)
{
    static char filler[64 * KIB];
    for (size_t piece = 0; size; size -= piece) {
        piece = number_min(size, sizeof(filler));
        framing->opaque_bytes -= piece;
        parse(framing, filler, piece);
    }
}

/* http-parser is lax about the line ends around chunks. A server that read them otherwise could
 * find a request, with another Host, in what was taken here for a body. */
static bool is_in_place(struct framing *framing, char byte)
{
    bool fits = framing->expected ? byte == framing->expected : byte != '\n';
    framing->expected = byte == '\r' ? '\n' : '\0';
    return fits || framing->kind != FRAMING_REQUEST || framing->phase == FRAMING_HEAD;
}

size_t framing_feed(struct framing *framing, const char *data, size_t size)
{
    size_t used = 0;
    while (used < size && framing->phase < FRAMING_WHOLE) {
        size_t opaque = number_min(framing->opaque_bytes, size - used);
        if (opaque)
            framing_skip(framing, opaque);
        else if (is_in_place(framing, data[used]))
            parse(framing, data + used, 1);
        else
            framing->phase = FRAMING_BROKEN;
        used += opaque ? opaque : 1;
    }
    return used;
}
