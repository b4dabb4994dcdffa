#include "../../src/core/network/rules.h"
#include "cases.h"

#include <string.h>

static struct rule_groups *groups;

static int make_groups(__attribute__((unused)) void **state)
{
    json_auto_t *config = json_pack("{s{s[ss] s[s]}}", "network_groups", "web", "a.test:443",
                                    "*.b.test", "inside", "10.0.0.0/8");
    groups = rules_make_groups(config);
    return 0;
}

static json_t *split(const char *words)
{
    json_t *list = json_array();
    auto_free char *copy = memory_strdup(words);
    char *rest = NULL;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        assert_null(rules_item_field.rule(word));
        (void)json_array_append_new(list, json_string(word));
    }
    return list;
}

UNIT_TEST(test_targets_have_one_spelling)
{
    static const struct {
        struct bytes text;
        const char *spelling; /* NULL if it is refused. */
    } cases[] = {
        {BYTES("Example.ORG."), "example.org:80"},
        {BYTES("_a-1.test:8443"), "_a-1.test:8443"},
        {BYTES("0x7f.1"), "127.0.0.1:80"},
        {BYTES("2130706433:1"), "127.0.0.1:1"},
        {BYTES("0177.0.0.01."), "127.0.0.1:80"},
        {BYTES("[::FFFF:7f00:1]:65535"), "127.0.0.1:65535"},
        {BYTES("[0:0::1]"), "[::1]:80"},
        {BYTES("1.2.3.4.test"), "1.2.3.4.test:80"},
        {BYTES("")},
        {BYTES(".")},
        {BYTES("a.test..")},
        {BYTES(".a.test")},
        {BYTES("a.test\0.evil.test")},
        {BYTES("a.test%00")},
        {BYTES("user@a.test")},
        {BYTES("1.2.3.4 a")},
        {BYTES("1.2.3.256")},
        {BYTES("a.0x1")},
        {BYTES("::1")},
        {BYTES("[::1]x:1")},
        {BYTES("[fe80::1%lo]")},
        {BYTES("[a.test]")},
        {BYTES("[")},
        {BYTES("a.test:")},
        {BYTES("a.test:0")},
        {BYTES("a.test:65616")},
        {BYTES("a.test:+80")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target target;
        char text[TARGET_TEXT_SIZE];
        const char *fault = target_parse(cases[i].text.data, cases[i].text.size, 80, &target);
        if (!fault != !!cases[i].spelling)
            fail_msg("%s: %s", cases[i].text.data, fault ? fault : "accepted");
        if (!fault)
            assert_string_equal(target_format(&target, text), cases[i].spelling);
    }
}

UNIT_TEST(test_bad_rules_name_their_fault)
{
    static const char *const cases[][2] = {
        {"", "no name"},
        {":443", "no name"},
        {"*.", "no name"},
        {"https://a.test", "URL"},
        {"a.test/path", "path"},
        {"a.test, b.test", "letters"},
        {"b\303\274cher.test", "xn--"},
        {"a..test", "empty"},
        {"a123456789a123456789a123456789a123456789a123456789a123456789abcd.test", "63"},
        {"*a.test", "alone"},
        {"a.*.test", "alone"},
        {"10.*", "alone"},
        {"*.10.0.0.1", "range"},
        {"a.test:0", "port"},
        {"a.test:65536", "port"},
        {"a.test:90-80", "port"},
        {"*:https", "port"},
        {"10.0.0.0/33", "prefix length"},
        {"10.0.0.0/", "prefix length"},
        {"fd00::/129", "prefix length"},
        {"10.0.0.1/8", "first address"},
        {"10/8", "first address"},
        {"10.0.0.256", "IPv4"},
        {"fd00:::1", "IPv6"},
        {"0.0.0.0", "unspecified"},
        {"443", "unspecified"},
        {"[::]:80", "unspecified"},
        {"224.0.0.1", "multicast"},
        {"@", "group"},
        {"@web:443", "group"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *fault = rules_item_field.rule(cases[i][0]);
        if (!fault || !strstr(fault, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], fault ? fault : "accepted");
    }
}

struct verdicts {
    const char *rules;
    const char *yes;
    const char *no;
};

static void check_each(const struct verdicts *cases, size_t count,
                       bool (*judge)(struct rules rules, const char *text))
{
    for (size_t i = 0; i < count * 2; i++) {
        json_auto_t *list = split(cases[i / 2].rules);
        auto_free char *words = memory_strdup(i % 2 ? cases[i / 2].yes : cases[i / 2].no);
        char *rest = NULL;
        for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
            if (judge((struct rules){list, groups}, word) != i % 2)
                fail_msg("%s under \"%s\"", word, cases[i / 2].rules);
    }
}

static bool allows(struct rules rules, const char *text)
{
    struct target target;
    assert_null(target_parse(text, strlen(text), 443, &target));
    return target.host.name[0] ? rules_allow_name(rules, target.host.name, target.port)
                               : rules_allow_address(rules, target.host.address, target.port);
}

UNIT_TEST(test_what_rules_allow)
{
    static const struct verdicts cases[] = {
        {"", "", "a.test 8.8.8.8"},
        {"Allowed.Test.", "allowed.test ALLOWED.test.:22",
         "allowed.test.evil.test evilallowed.test x.allowed.test test"},
        {"*.a.test:8443", "x.a.test:8443 x.y.a.test:8443", "a.test:8443 xa.test:8443 x.a.test"},
        {"a.test:80-82", "a.test:80 a.test:82", "a.test:79 a.test:83"},
        {"*:443", "a.test 8.8.8.8", "a.test:80 8.8.8.8:80"},
        {"*", "172.15.255.255 172.32.0.0 100.128.0.0 [2600::1] [64:ff9b::808:808] [2002:808:808::]",
         "10.0.0.1 172.31.255.255 192.168.0.1 127.0.0.2 0x7f.1 0 169.254.169.254 100.64.0.1 "
         "168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::127.0.0.1] [fe80::1] "
         "[fd00:ec2::254] [::ffff:10.0.0.1] [64:ff9b::a9fe:a9fe] [64:ff9b:1::1] [2002:7f00:1::] "
         "[2001::1] [2001:db8::1] [ff02::1]"},
        {"10.1.0.0/17:5432", "10.1.127.255:5432 [::ffff:10.1.0.1]:5432 [64:ff9b::a01:1]:5432",
         "10.1.128.0:5432 10.1.0.1 a.test:5432"},
        {"0x7f.1 ::ffff:10.0.0.0/104 2002:c0a8::/32", "127.0.0.1 10.9.9.9 192.168.3.4",
         "127.0.0.2"},
        {"::1 [fd00::1]:1 fd01::/16:2 [fd02::/16]:3 [fd03::]/16:4",
         "[::1] [fd00::1]:1 [fd01::9]:2 [fd02::9]:3 [fd03::9]:4", "[fd00::1]:2 [fd01::9]:3"},
        {"0.0.0.0/0", "127.0.0.1 8.8.8.8", "0.0.0.0 224.0.0.1 [::1] a.test"},
        {"::/0", "[::1] [2600::1]", "[::] 127.0.0.1 [64:ff9b::7f00:1]"},
        {"@web @gone", "a.test x.b.test:1", "a.test:80 web gone 10.0.0.1"},
    };
    check_each(cases, COUNT_OF(cases), allows);
}

static bool allows_resolved(struct rules rules, const char *text)
{
    struct target target;
    assert_null(target_parse(text, strlen(text), 443, &target));
    return rules_allow_resolved(rules, target.host.address, target.port);
}

UNIT_TEST(test_where_names_may_lead)
{
    static const struct verdicts cases[] = {
        {"a.test *", "8.8.8.8 [2600::1]", "127.0.0.1 10.0.0.1 169.254.169.254 [::1] 0.0.0.0"},
        {"a.test 10.0.0.0/8:443", "8.8.8.8 10.0.0.1", "10.0.0.1:80 192.168.0.1"},
    };
    check_each(cases, COUNT_OF(cases), allows_resolved);
    json_auto_t *list = split("a.test:8443");
    assert_true(rules_allow_name((struct rules){list}, "a.test", RULES_ANY_PORT));
    assert_false(rules_allow_name((struct rules){list}, "b.test", RULES_ANY_PORT));
}

UNIT_TEST(test_what_a_maximum_covers)
{
    static const struct verdicts cases[] = {
        {"", "", "a.test * @web"},
        {"*", "* *:443 a.test *.a.test 8.8.8.0/24 2600::/12 @web",
         "10.0.0.1 0.0.0.0/0 8.0.0.0/6 ::/0 2000::/3 2002::/16 64:ff9b::/96 @inside @gone"},
        {"*.a.test:80-90", "*.a.test:80 *.x.a.test:81-90 x.a.test:90",
         "a.test:80 *.test:80 x.a.test x.a.test:80-91 *:80"},
        {"a.test", "A.test.:1", "*.a.test"},
        {"@inside", "@inside 10.1.0.0/16:1", "10.0.0.0/7 @web"},
        {"a.test:443", "", "@web"},
    };
    check_each(cases, COUNT_OF(cases), rules_cover);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_targets_have_one_spelling),
        cmocka_unit_test(test_bad_rules_name_their_fault),
        cmocka_unit_test(test_what_rules_allow),
        cmocka_unit_test(test_where_names_may_lead),
        cmocka_unit_test(test_what_a_maximum_covers),
    };
    return cmocka_run_group_tests(tests, make_groups, NULL);
}
