#include "cases.h"

#include "hutch/data/text.h"

#include <string.h>

static void assert_dumps_as(json_t *taken, const char *expected)
{
    json_auto_t *value = taken;
    auto_buffer struct buffer out = {0};
    text_dump(value, &out);
    assert_string_equal(out.data, expected);
}

UNIT_TEST(any_bytes_become_a_json_string)
{
    static const struct {
        struct bytes bytes;
        enum text_encoding encoding;
        const char *json;
    } cases[] = {
        {{NULL, 0}, TEXT_UTF8, "\"\"\n"},
        {{NULL, 0}, TEXT_BASE64, "\"\"\n"},
        {BYTES("€\n"), TEXT_UTF8, "\"€\\n\"\n"},
        {BYTES("a\0b\377c"), TEXT_UTF8, "\"a\\u0000b\uFFFDc\"\n"},
        {BYTES("a\0b\377c"), TEXT_BASE64, "\"YQBi/2M=\"\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_dumps_as(text_encode(cases[i].bytes.data, cases[i].bytes.size, cases[i].encoding),
                        cases[i].json);
}

UNIT_TEST(values_are_written_as_people_expect)
{
    assert_dumps_as(text_string(NULL), "null\n");
    assert_dumps_as(text_string("caf\xe9"), "\"caf\uFFFD\"\n");
    assert_dumps_as(text_time(1500), "\"1970-01-01T00:00:01.500Z\"\n");
    assert_dumps_as(json_pack("{s[ff]}", "ms", 0.1, 86400000.125), "{\"ms\":[0.1,86400000.125]}\n");
}

UNIT_TEST(strings_are_decoded_or_refused_by_name)
{
    struct error err;
    auto_buffer struct buffer out = {0};
    json_auto_t *with_nul = json_stringn("a\0", 2);
    json_auto_t *encoded = json_string("/wA=");
    assert_int_equal(text_decode(with_nul, TEXT_UTF8, "stdin", &out, &err), 0);
    assert_int_equal(text_decode(encoded, TEXT_BASE64, "stdin", &out, &err), 0);
    assert_true(text_decode(with_nul, TEXT_BASE64, "stdin", &out, &err) < 0);
    assert_holds(&out, (struct bytes)BYTES("a\0\xff\0"));
    assert_int_equal(err.code, ERROR_INVALID_ARGUMENT);
    assert_string_equal(err.message, "stdin is not valid base64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_become_a_json_string),
        cmocka_unit_test(values_are_written_as_people_expect),
        cmocka_unit_test(strings_are_decoded_or_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
