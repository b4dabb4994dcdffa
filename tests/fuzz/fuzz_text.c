/* Any bytes as UTF-8, base64, percent-encoding and a text file. Each comes back as it was. */
#include "../../src/guest/worker/document.h"
#include "harness.h"
#include "hutch/base/base64.h"
#include "hutch/base/percent.h"
#include "hutch/data/text.h"

static void check_utf8(const struct buffer *bytes)
{
    json_auto_t *string = json_stringn(bytes->data, bytes->size);
    CHECK(utf8_valid(bytes->data, bytes->size) == (string != NULL));
    auto_buffer struct buffer repaired = {0};
    utf8_repair(&repaired, bytes->data, bytes->size);
    CHECK(utf8_valid(buffer_text(&repaired), repaired.size));
    CHECK(!string || same_bytes(&repaired, bytes));

    /* As output is streamed: an unfinished character waits for the next piece. */
    auto_buffer struct buffer held = {0};
    auto_buffer struct buffer streamed = {0};
    auto_pieces struct pieces in = pieces_of(bytes->data, bytes->size, IN_PIECES);
    while (pieces_next(&in)) {
        buffer_append(&held, in.data, in.size);
        size_t ready = held.size - (in.left ? utf8_unfinished_tail(held.data, held.size) : 0);
        utf8_repair(&streamed, held.data, ready);
        buffer_consume(&held, ready);
    }
    CHECK(same_bytes(&streamed, &repaired));

    auto_buffer struct buffer line = {0};
    utf8_escape(&line, bytes->data, bytes->size);
    CHECK(strlen(buffer_text(&line)) == line.size && !strpbrk(buffer_text(&line), "\r\n\x1b"));
}

static void check_encodings(const struct buffer *bytes)
{
    auto_buffer struct buffer encoded = {0};
    auto_buffer struct buffer decoded = {0};
    base64_encode(&encoded, bytes->data, bytes->size);
    CHECK(base64_decode(&decoded, buffer_text(&encoded), encoded.size) == 0);
    CHECK(same_bytes(&decoded, bytes));
    buffer_free(&decoded);
    if (base64_decode(&decoded, bytes->data, bytes->size) == 0)
        CHECK(decoded.size <= bytes->size * 3 / 4);

    auto_free char *text = fuzz_text(bytes->data, bytes->size);
    buffer_truncate(&encoded, 0);
    percent_encode(&encoded, text);
    CHECK(percent_decode(encoded.data) && same_text(encoded.data, text));
    (void)percent_decode(text);
}

static void check_document(const struct buffer *bytes)
{
    struct error err;
    auto_buffer struct buffer copy = {0};
    auto_buffer struct buffer saved = {0};
    auto_document struct document document = {0};
    buffer_append(&copy, bytes->data, bytes->size);
    if (document_decode(&copy, "file", &document, &err) == 0)
        CHECK(document_encode(&document, "file", &saved, &err) == 0 && same_bytes(&saved, bytes));
}

void fuzz(const char *data, size_t size)
{
    const struct buffer bytes = {(char *)data, size};
    if (!size)
        return;
    check_utf8(&bytes);
    check_encodings(&bytes);
    check_document(&bytes);
    CHECK(text_count_values(data, size) <= size + 1);
}
