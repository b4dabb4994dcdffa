#include "../../src/net/egress/framing.h"
#include "../../src/net/egress/head.h"
#include "../../src/net/egress/opening.h"
#include "cases.h"

#include <string.h>

UNIT_TEST(test_openings_are_told_apart)
{
    static const struct {
        struct bytes bytes;
        enum opening opening;
    } cases[] = {
        {BYTES("\x16"), OPENING_UNDECIDED},
        {BYTES("\x16\x03"), OPENING_TLS},
        {BYTES("\x15\x03\x01"), OPENING_TLS},
        {BYTES("\x16\x00\x00\x00\x09\x01"), OPENING_TLS},
        {BYTES("\x16\x00\x00\x00\x00\x00"), OPENING_OTHER},
        {BYTES("GET / HTTP"), OPENING_UNDECIDED},
        {BYTES("\r\n get\t/\thttp/"), OPENING_HTTP},
        {BYTES("GET http://a.test/\r\n"), OPENING_HTTP},
        {BYTES("GET key\r\n"), OPENING_OTHER},
        {BYTES("SSH-2.0-x\r\n"), OPENING_OTHER},
        {BYTES("\0\0\0\x08"), OPENING_OTHER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (opening_classify(cases[i].bytes.data, cases[i].bytes.size) != cases[i].opening)
            fail_msg("case %zu", i);
}

static void append_vector(struct buffer *out, const char *data, size_t size)
{
    buffer_append(out, (char[]){(char)(size >> 8), (char)size}, 2);
    buffer_append(out, data, size);
}

static struct buffer make_hello(struct bytes extensions)
{
    auto_buffer struct buffer body = {0};
    auto_buffer struct buffer message = {0};
    struct buffer record = {0};
    buffer_append(&body, (char[38]){3, 3}, 38);
    append_vector(&body, extensions.data, extensions.size);
    buffer_append(&message, "\1\0", 2);
    append_vector(&message, body.data, body.size);
    buffer_append(&record, "\x16\3\1", 3);
    append_vector(&record, message.data, message.size);
    return record;
}

#define NAME_A "\0\0\0\6\0\4\0\0\1a"

UNIT_TEST(test_a_hello_has_one_name_or_none)
{
    static const struct {
        struct bytes extensions;
        enum hello hello;
    } cases[] = {
        {BYTES(""), HELLO_NAMELESS},
        {BYTES("\0\7\0\1x" NAME_A), HELLO_NAMED},
        {BYTES(NAME_A NAME_A), HELLO_MALFORMED},
        {BYTES("\0\0\0\12\0\10\0\0\1a\0\0\1b"), HELLO_MALFORMED},
        {BYTES("\0\0\0\10\0\6\0\0\3a\0b"), HELLO_MALFORMED},
        {BYTES(NAME_A "\0\7\0\2x"), HELLO_MALFORMED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_buffer struct buffer hello = make_hello(cases[i].extensions);
        struct host name;
        for (size_t size = 0; size < hello.size; size++)
            assert_int_equal(opening_read_hello(hello.data, size, &name), HELLO_PARTIAL);
        if (opening_read_hello(hello.data, hello.size, &name) != cases[i].hello)
            fail_msg("case %zu", i);
    }
}

#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

UNIT_TEST(test_where_messages_end)
{
    /* A whole one ends before its "|". */
    static const struct {
        enum framing_kind kind;
        enum framing_phase phase;
        const char *text;
    } cases[] = {
        {FRAMING_REQUEST, FRAMING_WHOLE, "GET / HTTP/1.1\n\n|"},
        {FRAMING_REQUEST, FRAMING_WHOLE, "PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\n\n\n|"},
        {FRAMING_REQUEST, FRAMING_WHOLE, CHUNKED "1;x\r\n\n\r\n0\r\nA: b\r\n\r\n|"},
        {FRAMING_REQUEST, FRAMING_BROKEN, CHUNKED "1;\nx\r\na\r\n"},
        {FRAMING_REQUEST, FRAMING_BROKEN, CHUNKED "1\r\naxx0\r\n\r\n"},
        {FRAMING_REQUEST, FRAMING_BROKEN, CHUNKED "1\rxa\r\n"},
        {FRAMING_RESPONSE, FRAMING_WHOLE, "HTTP/1.1 304 x\r\nContent-Length: 9\r\n\r\n|"},
        {FRAMING_RESPONSE_TO_HEAD, FRAMING_WHOLE, "HTTP/1.1 200 x\r\nContent-Length: 9\r\n\r\n|"},
        {FRAMING_RESPONSE, FRAMING_BODY, "HTTP/1.1 200 x\r\n\r\nuntil it closes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct framing framing;
        framing_begin(&framing, cases[i].kind);
        size_t size = framing_feed(&framing, cases[i].text, strlen(cases[i].text));
        if (framing.phase != cases[i].phase ||
            (framing.phase == FRAMING_WHOLE && cases[i].text[size] != '|'))
            fail_msg("case %zu", i);
    }
}

UNIT_TEST(test_heads_are_passed_on_or_refused)
{
    static const char *const cases[][2] = {
        {"GET HTTP://A.test HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nHost: a.test\r\n\r\n"},
        {"\r\nGET http://[::1]:1/%2f HTTP/1.1\nproxy-connection: x\nHost:b \n\n",
         "GET /%2f HTTP/1.1\nHost:b \n\n"},
        {"GET https://a.test/ HTTP/1.1\r\n\r\n"},
        {"GET http://a.test@b.test/ HTTP/1.1\r\n\r\n"},
        {"GET http://a.test#@b.test/ HTTP/1.1\r\n\r\n"},
        {"CONNECT a.test HTTP/1.1\r\n\r\n"},
        {"GET / HTTP/1.1\r\nA: b\rHost: c\r\n\r\n"},
        {"GET / HTTP/1.1\r\nHost: a.test b.test\r\n\r\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct head head;
        auto_buffer struct buffer out = {0};
        size_t size = strlen(cases[i][0]);
        assert_int_equal(head_measure(cases[i][0], size), size);
        assert_int_equal(head_measure(cases[i][0], size - 1), 0);
        if (!head_parse(cases[i][0], size, &head))
            head_write(&head, &head.target, NULL, &out);
        assert_string_equal(buffer_text(&out), cases[i][1] ? cases[i][1] : "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_openings_are_told_apart),
        cmocka_unit_test(test_a_hello_has_one_name_or_none),
        cmocka_unit_test(test_where_messages_end),
        cmocka_unit_test(test_heads_are_passed_on_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
