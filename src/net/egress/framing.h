/* Where one HTTP/1 message ends. It keeps none of the bytes, and a body's need not be shown. */
#pragma once

#include <http_parser.h>
#include <stdbool.h>

enum framing_kind { FRAMING_REQUEST, FRAMING_RESPONSE, FRAMING_RESPONSE_TO_HEAD };
enum framing_phase { FRAMING_HEAD, FRAMING_BODY, FRAMING_WHOLE, FRAMING_BROKEN };

struct framing {
    http_parser parser;
    enum framing_kind kind;
    enum framing_phase phase;
    uint64_t opaque_bytes; /* So many of the next are a body's or a chunk's. */
    char expected;         /* The byte that must come next, or NUL. */
    bool keeps_alive;
};

void framing_begin(struct framing *framing, enum framing_kind kind);

/* Gives how many of the bytes are this message's. */
size_t framing_feed(struct framing *framing, const char *data, size_t size);

/* For at most `opaque_bytes` that have gone by unseen. */
void framing_skip(struct framing *framing, size_t size);
