#include "cases.h"

#include "../../src/api/e2b/multipart.h"
#include "../../src/api/e2b/multipart_header.h"

#include "hutch/base/number.h"

#include <stdbool.h>
#include <string.h>

#define TYPE "multipart/form-data; boundary=XY"
#define DISPOSITION "Content-Disposition: form-data; "
#define HEAD(name) "--XY\r\n" DISPOSITION "name=" name "\r\n\r\n"
#define LAST "\r\n--XY--\r\n"

/* Writes a part as <NAME|FILENAME>CONTENT; and returns the event that it stops at. */
static int transcribe(struct multipart *form, size_t most_taken, struct buffer *story,
                      struct error *err)
{
    for (;;) {
        int event = multipart_next(form, err);
        if (event == MULTIPART_PART) {
            buffer_printf(story, "<%s|%s>", form->name ? form->name : "-",
                          form->filename ? form->filename : "-");
        } else if (event == MULTIPART_DATA) {
            size_t taken = number_min(form->size, most_taken);
            assert_int_not_equal(taken, 0);
            buffer_append(story, form->data, taken);
            multipart_take(form, taken);
        } else if (event == MULTIPART_PART_END) {
            buffer_append_text(story, ";");
        } else {
            return event;
        }
    }
}

/* Feeds `first` bytes and then `step` at a time. The story ends with $ if the form was whole, and
 * is only the message if it was refused. */
static struct buffer story_of(struct bytes body, size_t first, size_t step)
{
    struct multipart form = {0};
    struct buffer story = {0};
    struct error err;
    int event = MULTIPART_MORE;
    assert_int_equal(multipart_begin(&form, TYPE, &err), 0);
    for (size_t at = 0, size = first; event >= 0 && at < body.size; at += size, size = step) {
        multipart_feed(&form, body.data + at, number_min(size, body.size - at));
        event = transcribe(&form, step, &story, &err);
    }
    if (event < 0)
        buffer_truncate(&story, 0);
    buffer_append_text(&story, event < 0 ? err.message : event == MULTIPART_END ? "$" : "");
    multipart_free(&form);
    return story;
}

static void assert_story(struct bytes body, size_t first, size_t step, struct bytes expected)
{
    auto_buffer struct buffer story = story_of(body, first, step);
    if (story.size != expected.size || memcmp(buffer_text(&story), expected.data, story.size) != 0)
        fail_msg("split at %zu, \"%s\" is not \"%s\"", first, buffer_text(&story), expected.data);
}

static const struct {
    struct bytes body;
    struct bytes story;
} forms[] = {
    {BYTES(HEAD("a") "one" LAST), BYTES("<a|->one;$")},
    {BYTES(HEAD("a") "one\r\n" HEAD("b; filename=f") "two" LAST), BYTES("<a|->one;<b|f>two;$")},
    {BYTES(HEAD("a; filename=f") "\r\n" HEAD("b") LAST), BYTES("<a|f>;<b|->;$")},
    {BYTES(HEAD("a") "x\r\n--XY--"), BYTES("<a|->x;$")},
    {BYTES("--XY--\r\n"), BYTES("$")},
    {BYTES("--XY\r\n\r\nno headers" LAST), BYTES("<-|->no headers;$")},
    {BYTES("before --XY\r\n" HEAD("a") "x" LAST HEAD("after") "y" LAST), BYTES("<a|->x;$")},
    {BYTES(HEAD("a") "x\r\n--XY \t\r\n\r\ny" LAST), BYTES("<a|->x;<-|->y;$")},
    {BYTES("--XY\r\nContent-Type: a/b\r\ncontent-disposition:form-data;NAME=a\r\n"
           "Content-Transfer-Encoding: BINARY\r\n\r\nx" LAST),
     BYTES("<a|->x;$")},
    /* A part with no content may lack the line end that belongs to the delimiter. */
    {BYTES(HEAD("a") HEAD("b") "--XY--\r\n"), BYTES("<a|->;<b|->;$")},
    /* All of this is content. */
    {BYTES(HEAD("a") "\r\n\r\n" LAST), BYTES("<a|->\r\n\r\n;$")},
    {BYTES(HEAD("a") "\0\xff\r" LAST), BYTES("<a|->\0\xff\r;$")},
    {BYTES(HEAD("a") "--XYZ" LAST), BYTES("<a|->--XYZ;$")},
    {BYTES(HEAD("a") "x--XY--\n--XY\r\n" LAST), BYTES("<a|->x--XY--\n--XY\r\n;$")},
    {BYTES(HEAD("a") "\r\n--X\r\n--XYZ\r\n--XY-x\r\n--XY --\r\n--XY\rx" LAST),
     BYTES("<a|->\r\n--X\r\n--XYZ\r\n--XY-x\r\n--XY --\r\n--XY\rx;$")},
    /* These are refused. */
    {BYTES("--XY\n" DISPOSITION "name=a\n\nx\n--XY--\n"),
     BYTES("a form's lines must end with CRLF")},
    {BYTES("--XY\r\nwords\r\n\r\nx" LAST), BYTES("a part has a header with no colon")},
    {BYTES(HEAD("a; filename=\"a\0b\"") "x" LAST), BYTES("a part's headers hold a NUL")},
    {BYTES("--XY\r\nContent-Transfer-Encoding: base64\r\n\r\neA==" LAST),
     BYTES("a part cannot be encoded as base64")},
};

UNIT_TEST(test_a_form_reads_alike_wherever_it_is_split)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_story(forms[i].body, 1, 1, forms[i].story);
        for (size_t first = 0; first <= forms[i].body.size; first++)
            assert_story(forms[i].body, first, forms[i].body.size, forms[i].story);
    }
}

UNIT_TEST(test_a_part_that_is_cut_short_never_ends)
{
    static const char body[] = HEAD("a") "content\r\n--XY--";
    for (size_t size = 0; size < strlen(body); size++) {
        auto_buffer struct buffer story = story_of((struct bytes){body, size}, size, size);
        assert_null(strpbrk(buffer_text(&story), ";$"));
    }
}

UNIT_TEST(test_headers_have_a_limit)
{
    /* It counts the line end before them and the two after. */
    int most = MULTIPART_MAX_HEADER_BYTES - (int)strlen("\r\nA:\r\n\r\n");
    const struct bytes stories[] = {BYTES("<-|->x;$"),
                                    BYTES("a part's headers have at most 16384 bytes")};
    for (int excess = 0; excess <= 1; excess++) {
        auto_free char *text = memory_format("--XY\r\nA:%*s\r\n\r\nx" LAST, most + excess, "");
        struct bytes body = {text, strlen(text)};
        assert_story(body, 1, 1, stories[excess]);
        assert_story(body, body.size, body.size, stories[excess]);
    }
}

UNIT_TEST(test_no_stage_of_a_form_is_held_whole)
{
    static const char *const starts[] = {"", HEAD("a"), HEAD("a") "\r\n--XY", HEAD("a") LAST};
    char blanks[1000];
    memset(blanks, ' ', sizeof(blanks));
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct multipart form = {0};
        auto_buffer struct buffer story = {0};
        struct error err;
        assert_int_equal(multipart_begin(&form, TYPE, &err), 0);
        multipart_feed(&form, starts[i], strlen(starts[i]));
        for (int round = 0; round < 100; round++) {
            assert_true(transcribe(&form, SIZE_MAX, &story, &err) >= 0);
            multipart_feed(&form, blanks, sizeof(blanks));
            assert_in_range(form.held.size, 0, 2 * sizeof(blanks));
        }
        multipart_free(&form);
    }
}

UNIT_TEST(test_boundaries)
{
    auto_free char *longest = memory_format("a/b; boundary=%0200d", 0);
    auto_free char *too_long = memory_format("%s0", longest);
    const struct {
        const char *type;
        bool is_valid;
    } cases[] = {
        {"a/b;charset=utf-8;BOUNDARY=\"a b\"", true},
        {longest, true},
        {too_long, false},
        {"a/b", false},
        {"a/b; boundary", false},
        {"a/b; boundary=", false},
        {"a/b; boundary=\"open", false},
        {"a/b; xboundary=x", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct multipart form = {0};
        struct error err;
        if ((multipart_begin(&form, cases[i].type, &err) == 0) != cases[i].is_valid)
            fail_msg("%s", cases[i].type);
        multipart_free(&form);
    }
}

UNIT_TEST(test_filenames)
{
    static const struct {
        const char *parameters;
        const char *name;
    } cases[] = {
        {"filename=a.txt", "a.txt"},
        {"filename = a b \t; name=c", "a b"},
        {"FILENAME=\"/d/ü 文\"", "/d/ü 文"},
        {"filename=\"\"", ""},
        {"name=\"x; filename=y\"; filename=\"a;b=c\"", "a;b=c"},
        {"filename=\"a%22b%0D%0Ac\"", "a\"b\r\nc"},
        {"filename=\"100%25 %2F %00 %2\"", "100%25 %2F %00 %2"},
        {"filename=\"a\\\"b\\\\c\"", "a\"b\\c"},
        {"filename=\"a\\b\"", "a\\b"},
        {"filename=\"last\\\"", "last\\"},
        {"filename=plain; filename*=UTF-8'de'%C3%BC%2Fx", "ü/x"},
        {"filename*=latin-1''%FC; filename=plain", "plain"},
        {"filename*=utf-8''a%00b", "a%00b"},
        {"filename*=utf-8'", NULL},
        {"filename=\"open", NULL},
        {"filename", NULL},
        {"name=\"filename=x\"", NULL},
        {";;=;", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_free char *header = memory_format("form-data; %s", cases[i].parameters);
        auto_free char *name = multipart_filename(header);
        if (name && cases[i].name ? strcmp(name, cases[i].name) != 0 : name != cases[i].name)
            fail_msg("%s gave %s", header, name ? name : "no name");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_form_reads_alike_wherever_it_is_split),
        cmocka_unit_test(test_a_part_that_is_cut_short_never_ends),
        cmocka_unit_test(test_headers_have_a_limit),
        cmocka_unit_test(test_no_stage_of_a_form_is_held_whole),
        cmocka_unit_test(test_boundaries),
        cmocka_unit_test(test_filenames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
