#include "cases.h"

#include "../../src/core/skills/document.h"

#include <string.h>

#define NAME "name: demo\n"
#define HEAD "---\n" NAME
#define TAIL "---\n# Title\n\nBody.\n"
#define WITH(lines) BYTES(HEAD lines TAIL)
#define PLAIN "description: Does it.\n"

/* `error` and `warning` are part of the first of their kind, or NULL if there is none. */
static const struct {
    struct bytes text;
    const char *description;
    const char *error;
    const char *warning;
    const char *name; /* NULL for "demo". */
} loaded[] = {
    {WITH(PLAIN), "Does it."},
    {WITH("description: 'It''s: good'\n"), "It's: good"},
    {WITH("description: \"Gr\\u00fc\\u00df \\\"x\\\"\"\n"), "Grüß \"x\""},
    {WITH("description: \"a\\0b\\ec\"\n"), "a b c"},
    {WITH("description: one\n  two\n"), "one two"},
    {WITH("description:\n  one\n  two\n"), "one two"},
    {WITH("description: |\n  a: b\n  ---\n  c\n"), "a: b\n---\nc"},
    {WITH("description: |-\n  a\n  b\n"), "a\nb"},
    {WITH("description: |+\n  a\n  b\n\n"), "a\nb"},
    {WITH("description: |2\n  a\n    b\n"), "a\n  b"},
    {WITH("description: >\n  a\n  b\n\n  c\n"), "a b\nc"},
    {WITH("description: >-\n  a\n  b\n"), "a b"},
    {WITH("description: >+\n  a\n  b\n\n"), "a b"},
    {WITH("description: before --- after\n"), "before --- after"},
    {WITH("description: 1.50\n"), "1.50"},
    {WITH(PLAIN "license: MIT\nallowed-tools: Bash(git:*) Read\nmetadata:\n  v: 1.0\n"),
     "Does it."},
    {BYTES("---\r\nname: demo\r\ndescription: |\r\n  a\r\n  b\r\n---\r\nBody\r\n"), "a\nb"},
    {BYTES("---\rname: demo\rdescription: a\r---\rBody\r"), "a"},
    {BYTES("---  \n" NAME PLAIN "--- \t\n"), "Does it."},
    {BYTES(HEAD PLAIN "---"), "Does it."},
    {WITH("description: Fixes issue #12\n"), "Fixes issue", NULL, ":3: \" #\" starts a comment"},

    {BYTES("\xef\xbb\xbf" HEAD PLAIN TAIL), "Does it.", ":1: a byte-order mark"},
    {BYTES("\xff\xfe\xfc\0\xac\x20\x3d\xd8\0\xde\r\0\n\0"), "ü€😀", ":1: the file is UTF-16"},
    {BYTES("\xfe\xff\0\xfc\xd8\x3d\xde\0"), "ü😀", ":1: the file is UTF-16"},
    {BYTES("\n \n" HEAD PLAIN TAIL), "Does it.", ":1: blank lines"},
    {WITH(PLAIN "version: 2\n"), "Does it.", ":4: the key \"version\""},
    {WITH(PLAIN "allowed-tools: [Read, Bash]\n"), "Does it.", ":4: \"allowed-tools\" must be text"},
    {WITH(PLAIN "metadata: {tags: [a]}\n"), "Does it.", ":4: \"metadata\" must be a map"},
    {WITH(PLAIN "argument-hint: [file] [line]\n"), "Does it.",
     ":4: the value of \"argument-hint\""},
    {WITH("description: Use when: it's #1\n"), "Use when: it's #1", ":3: the value of"},
    {WITH("description: One.\n  Then: two\nmetadata:\n  a: b\n"), "One. Then: two", "has a colon"},
    {WITH("description:\n  Use when: asked\n"), "Use when: asked", "has a colon"},
    {WITH("description: Use for:\n"), "Use for:", "has a colon"},
    {WITH("description: `git` helper\n"), "`git` helper", "needs quotes"},
    {WITH("description: [TODO: say, what]\n"), "[TODO: say, what]", "starts with a bracket"},
    {WITH(""), "Body.", "\"description\" is missing"},
    {WITH("description:\n"), "Body.", ":3: \"description\" is missing"},
    {BYTES("---\n" PLAIN TAIL), "Does it.", "\"name\" is missing"},
    {BYTES("---\n" TAIL), "Body.", "\"name\" is missing"},
    {BYTES("---\nname: other\n" PLAIN TAIL), "Does it.", ":2: the name \"other\" differs",
     .name = "other"},
    {BYTES("---\nname: 007\n" PLAIN TAIL), "Does it.", "differs", .name = "007"},
    {BYTES("---\nname: a--b\n" PLAIN TAIL), "Does it.", "single hyphens", .name = "a--b"},
    {BYTES("---\nname: ../PDF Tools\n" PLAIN TAIL), "Does it.", "must be lower-case"},
    {BYTES("# Title\n\nFirst line\nand second.\n\nNext.\n"), "First line and second.",
     ":1: there is no front matter"},
    {BYTES("Title\n=====\nText.\n"), "Text.", "no front matter"},
    {BYTES("# Only a title\n"), "Only a title", "no front matter"},
};

#define MANY(alias) "[" alias "," alias "," alias "," alias "," alias "," alias "," alias "]\n"
#define DEEP "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["

static const struct {
    struct bytes text;
    const char *cause;
} refused[] = {
    {BYTES(""), "SKILL.md:1: there is no description"},
    {BYTES(HEAD "---\n"), "there is no description"},
    {BYTES("\n" HEAD PLAIN), "SKILL.md:2: no line of --- ends"},
    {BYTES("---name: demodescription: x---"), "SKILL.md:1: the opening --- must be alone"},
    {BYTES("```markdown\n" HEAD PLAIN TAIL "```\n"), "SKILL.md:1: a Markdown fence"},
    {WITH("description: \"open\n"), "SKILL.md:3: "},
    {WITH(PLAIN "tags: [a, b\n"), "at line 4"},
    {WITH(PLAIN PLAIN), "SKILL.md:4: the key \"description\" is given twice"},
    {WITH(PLAIN "metadata:\n\ta: b\n"), "SKILL.md:5: a tab"},
    {WITH("description: !!python/object x\n"), "SKILL.md:3: tags are not supported"},
    {BYTES("---\n- a\n" TAIL), "SKILL.md:2: expected a mapping"},
    {WITH("description: Gr\xfc\xdf\n"), "SKILL.md:3: the text is not valid UTF-8"},
    {BYTES("-\0-\0-\0\n\0"), "SKILL.md:1: a NUL"},
    {BYTES("\xff\xfe\x3d\xd8"), "not valid UTF-8"},
    {BYTES("\xff\xfex"), "a NUL"},
    {WITH(PLAIN "a: " DEEP DEEP "\n"), "SKILL.md:4: nested more than 64"},
    {WITH(PLAIN "a: &a [*a]\n"), "contains itself"},
    {WITH(PLAIN "a: &a " MANY("x") "b: &b " MANY("*a") "c: &c " MANY("*b") "d: &d " MANY(
         "*c") "e: &e " MANY("*d") "f: &f " MANY("*e") "g: &g " MANY("*f") "h: " MANY("*g")),
     "counting each use of an alias"},
    {WITH(PLAIN "a: &a " MANY("'" DEEP "'") "b: &b " MANY("*a") "c: &c " MANY("*b") "d: &d " MANY(
         "*c") "e: " MANY("*d")),
     "aliases expand the front matter"},
};

static int parse(struct bytes text, struct skill_document *document, struct error *err)
{
    return skill_document_read(&(struct skill_source){"SKILL.md", text.data, text.size, "demo"},
                               document, err);
}

static void assert_first(size_t row, const json_t *findings, const char *part)
{
    const char *first = json_string_value(json_array_get(findings, 0));
    if (part ? !first || !strstr(first, part) : first != NULL)
        fail_msg("row %zu: %s", row, first ? first : "no finding");
}

UNIT_TEST(each_form_loads_with_its_findings)
{
    for (size_t i = 0; i < COUNT_OF(loaded); i++) {
        auto_skill_document struct skill_document document = {0};
        struct error err;
        if (parse(loaded[i].text, &document, &err) < 0)
            fail_msg("row %zu: %s", i, err.message);
        assert_string_equal(json_string_value(document.description), loaded[i].description);
        assert_string_equal(document.name, loaded[i].name ? loaded[i].name : "demo");
        assert_first(i, document.findings.errors, loaded[i].error);
        assert_first(i, document.findings.warnings, loaded[i].warning);
    }
}

UNIT_TEST(what_cannot_be_read_names_its_line_and_cause)
{
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        auto_skill_document struct skill_document document = {0};
        struct error err = {0};
        if (parse(refused[i].text, &document, &err) == 0 || !strstr(err.message, refused[i].cause))
            fail_msg("row %zu: %s", i, err.message);
        assert_int_equal(err.code, ERROR_INVALID_ARGUMENT);
    }
}

UNIT_TEST(a_description_is_counted_in_characters_and_kept_whole)
{
    for (size_t count = 1024; count <= 1025; count++) {
        auto_buffer struct buffer text = {0};
        buffer_append_text(&text, HEAD "description: >\n  ");
        for (size_t i = 0; i < count; i++)
            buffer_append_text(&text, "語");
        buffer_append_text(&text, "\n" TAIL);
        auto_skill_document struct skill_document document = {0};
        struct error err;
        assert_int_equal(parse((struct bytes){text.data, text.size}, &document, &err), 0);
        assert_int_equal(json_string_length(document.description), count * strlen("語"));
        assert_first(count, document.findings.errors, count > 1024 ? "1025 characters" : NULL);
    }
}

/* With no room after the bytes, so that the sanitizers see a read past them. */
static void read_damaged(struct bytes text, size_t at, char byte)
{
    auto_free char *copy = memory_alloc(byte ? text.size : at + !at);
    size_t size = byte ? text.size : at;
    memcpy(copy, text.data, size);
    if (byte)
        copy[at] = byte;
    auto_skill_document struct skill_document document = {0};
    struct error err;
    if (parse((struct bytes){copy, size}, &document, &err) == 0)
        assert_true(json_string_length(document.description) && document.body);
    else
        assert_memory_equal(err.message, "SKILL.md:", strlen("SKILL.md:"));
}

UNIT_TEST(a_file_that_is_cut_or_damaged_anywhere_loads_or_names_a_line)
{
    static const char bytes[] = "\n:'[ \xff"; /* The NUL at the end stands for a cut. */
    for (size_t i = 0; i < COUNT_OF(loaded); i++)
        for (size_t at = 0; at < loaded[i].text.size; at++)
            for (size_t j = 0; j < sizeof(bytes); j++)
                read_damaged(loaded[i].text, at, bytes[j]);
}

/* The worker's listing is as hostile as the archive that it read. */
UNIT_TEST(a_listing_that_is_cut_or_has_an_unknown_kind_is_refused)
{
    for (int kind = SKILL_PLAIN; kind <= SKILL_HARD_LINK + 1; kind += SKILL_HARD_LINK + 1) {
        auto_buffer struct buffer listing = {0};
        skill_listing_add(&listing, "SKILL.md", kind, "Text.", strlen("Text."));
        wire_put_u32(&listing, 0);
        for (size_t size = 0; size <= listing.size; size++) {
            auto_skill_package struct skill_package package = {0};
            struct error err;
            assert_int_equal(skill_package_read(listing.data, size, NULL, &package, &err) == 0,
                             size == listing.size && kind == SKILL_PLAIN);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_loads_with_its_findings),
        cmocka_unit_test(what_cannot_be_read_names_its_line_and_cause),
        cmocka_unit_test(a_description_is_counted_in_characters_and_kept_whole),
        cmocka_unit_test(a_file_that_is_cut_or_damaged_anywhere_loads_or_names_a_line),
        cmocka_unit_test(a_listing_that_is_cut_or_has_an_unknown_kind_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
