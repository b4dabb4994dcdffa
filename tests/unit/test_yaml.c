#include "sample_fields.h"

#include "hutch/data/yaml.h"

struct example {
    struct bytes text;
    const char *result;
};

static void assert_loads(const struct field *table, const struct example *example)
{
    struct error err;
    json_auto_t *object = NULL;
    if (yaml_load("f", example->text.data, example->text.size, table, &object, &err) < 0)
        fail_msg("%s: %s", example->text.data, err.message);
    assert_json(object, example->result);
}

static void assert_refused(const struct field *table, struct bytes text, const char *words)
{
    struct error err = {0};
    json_t *object = NULL;
    assert_true(yaml_load("f", text.data, text.size, table, &object, &err) < 0);
    assert_null(object);
    if (!strstr(err.message, words))
        fail_msg("\"%s\" lacks \"%s\"", err.message, words);
}

UNIT_TEST(scalars_take_the_type_of_their_field)
{
    static const struct example examples[] = {
        {{NULL, 0}, "{}"},
        {BYTES("# Only a comment.\n"), "{}"},
        {BYTES("---\n...\n"), "{}"},
        {BYTES("name: 007\ntimeout_ms: '5'\nstream: yes\nlimits:\n"),
         "{'name': '007', 'timeout_ms': 5, 'stream': true, 'limits': null}"},
        {BYTES("env: {A: 1.10, B: no}\nargv: [true, 'null']\nports:\n  - 80\n"),
         "{'env': {'A': '1.10', 'B': 'no'}, 'argv': ['true', 'null'], 'ports': [80]}"},
        {BYTES("timeout_ms: &n 80\nname: *n\n"), "{'timeout_ms': 80, 'name': '80'}"},
        {BYTES("files:\n- &f {path: /a, content: 1}\n- {path: /b, <<: *f}\n"),
         "{'files': [{'path': '/a', 'content': '1'}, {'path': '/b', 'content': '1'}]}"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_loads(sample_fields, &examples[i]);
}

UNIT_TEST(without_a_table_scalars_follow_the_core_schema)
{
    static const struct example examples[] = {
        {BYTES("a: [1, -2.5, 1e3, 0x1f, 0o17, true, FALSE, ~, null]"),
         "{'a': [1, -2.5, 1000.0, 31, 15, true, false, null, null]}"},
        {BYTES("200: ['1', yes, 3.1.0, -, 0x, \"\\0\", '']"),
         "{'200': ['1', 'yes', '3.1.0', '-', '0x', '\\u0000', '']}"},
        {BYTES("a: {<<: [{x: 1}, {x: 2, y: 2}], '': 3}"), "{'a': {'x': 1, 'y': 2, '': 3}}"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_loads(NULL, &examples[i]);
}

UNIT_TEST(line_ends_and_encodings_make_no_difference)
{
    static const struct bytes texts[] = {
        BYTES("a: |\n é\n"),
        BYTES("a: |\r\n é\r\n"),
        BYTES("a: |\r é\r"),
        BYTES("\357\273\277a: |\r\n é\r\n"),
        BYTES("\377\376a\0:\0 \0|\0\r\0\n\0 \0\351\0\r\0\n\0"),
        BYTES("\376\377\0a\0:\0 \0|\0\n\0 \0\351\0\n"),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_loads(NULL, &(struct example){texts[i], "{'a': 'é\\n'}"});
}

static const struct example faults[] = {
    {BYTES("\nlimits:\n  memroy_mb:\n    64\n"),
     "f:3: unknown field \"limits.memroy_mb\"; the nearest known one is \"memory_mb\""},
    {BYTES("limits:\r\n  cpus: 1\r\n  memory_mb: 2GB\r\n"),
     "f:3: limits.memory_mb must be a whole number from 16 to 1048576, not the string \"2GB\""},
    {BYTES("ports:\n- 1\n- 0\n"), "f:3: ports[1] must be a whole number"},
    {BYTES("files:\n- path: /a\n- content: x\n"), "f:3: files[1].path is required"},
    {BYTES("\nargv: {a: b}\n"), "f:2: argv must be an array, not an object"},
    {BYTES("\nenv: [a]\n"), "f:2: env must be an object, not an array"},
    {BYTES("env:\n  A=B: c\n"), "f:2: the key \"A=B\" in env"},
    {BYTES("name: ab\n\nname:\n"), "f:3: the key \"name\" is given twice; the first is at line 1"},
    {BYTES("limits:\n\tcpus: 1\n"), "f:2: a tab is used to indent"},
    {BYTES("limits:\n  cpus: 1\n\tmemory_mb: 16\n"), "f:3: a tab is used to indent"},
    {BYTES("name: ab\nstream\n\non_idle: end\n"), "f:2: could not find expected ':'"},
    {BYTES("name: 'ab\n\n\n"), "f:1: found unexpected end of stream while scanning a quoted"},
    {BYTES("limits:\n    cpus: 1\n  memory_mb: 16\n"), "f:3: did not find expected key"},
    {BYTES("```yaml\nname: ab\n```\n"), "f:1: a backtick starts this; take out a Markdown fence"},
    {BYTES("name:\u00a0ab\nstream: true\n"), "f:1: a no-break space (U+00A0) follows a colon"},
    {BYTES("name: a: b\n"), "f:1: mapping values are not allowed"},
    {BYTES("\nname: *missing\n"), "f:2: found undefined alias"},
    {BYTES("name: ab\n---\nname: cd\n"), "f:2: a second document"},
    {BYTES("\nname: !secret ab\n"), "f:2: tags are not supported"},
    {BYTES("\n[a]: b\n"), "f:2: a key must be plain text"},
    {BYTES("\n<<: 1\n"), "f:2: \"<<\" must be given a mapping"},
    {BYTES("\n- a\n"), "f:2: expected a mapping (lines of \"key: value\"), not a list"},
    {BYTES("name=ab\n"), "f:1: expected a mapping"},
    {BYTES("\r\n# caf\xe9\r\nname: ab\r\n"), "f:2: the text is not valid UTF-8 (it may be Latin-1"},
    {BYTES("\n\n# \x93q\x94\n"), "f:3: the text is not valid UTF-8"},
    {BYTES("\xff\xfe\n\0\n\0\0\xdc"), "f:3: the text is not valid UTF-16"},
    {BYTES("a\0:\0 \0b\0"), "f:1: a NUL character; if the file is UTF-32, or UTF-16"},
    {BYTES("\nname: \x1b[0m\n"), "f:2: the control character U+001B"},
    {BYTES("\nenv: &e {A: *e}\n"), "f:2: aliases nest more than 64 levels deep"},
};

UNIT_TEST(a_fault_names_the_file_the_line_and_the_cause)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_refused(sample_fields, faults[i].text, faults[i].result);
}

UNIT_TEST(depth_is_bounded)
{
    auto_buffer struct buffer text = {0};
    memset(buffer_reserve(&text, MIB), '[', MIB);
    assert_refused(NULL, (struct bytes){text.data, MIB}, "f:1: nested more than 64 levels deep");
}

UNIT_TEST(aliases_cannot_multiply_without_bound)
{
    static const int leaf_sizes[] = {1, 100000};
    for (size_t i = 0; i < COUNT_OF(leaf_sizes); i++) {
        auto_buffer struct buffer text = {0};
        buffer_printf(&text, "a0: &a0 '%*s'\n", leaf_sizes[i], "");
        for (int level = 0; level < 40; level++)
            buffer_printf(&text, "a%d: &a%d [*a%d, *a%d]\n", level + 1, level + 1, level, level);
        assert_refused(NULL, (struct bytes){text.data, text.size}, "each use of an alias");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_take_the_type_of_their_field),
        cmocka_unit_test(without_a_table_scalars_follow_the_core_schema),
        cmocka_unit_test(line_ends_and_encodings_make_no_difference),
        cmocka_unit_test(a_fault_names_the_file_the_line_and_the_cause),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(aliases_cannot_multiply_without_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
