/* A rule, then on the next line a target. A target has one spelling, and a rule allows only what
 * its kind and ports say. */
#include "../../src/core/network/rules.h"
#include "../../src/core/network/rules_syntax.h"
#include "harness.h"

static void check_spelling(const struct target *target)
{
    char text[TARGET_TEXT_SIZE];
    struct target again;
    (void)target_format(target, text);
    CHECK(!target_parse(text, strlen(text), 0, &again));
    CHECK(again.port == target->port && host_equal(&again.host, &target->host));
    CHECK(!strpbrk(text, " \t\r\n/@\\?#%"));
}

static void check_allowed(const struct rule *rule, const struct target *target)
{
    const char *name = target->host.name;
    struct address_range place = {address_unwrap(target->host.address), ADDRESS_BITS};
    CHECK(target->port >= rule->first_port && target->port <= rule->last_port);
    if (rule->kind == RULE_NAME) {
        CHECK(same_text(name, rule->name));
    } else if (rule->kind == RULE_SUFFIX) {
        CHECK(strlen(name) > strlen(rule->name));
        const char *tail = name + strlen(name) - strlen(rule->name);
        CHECK(tail[-1] == '.' && same_text(tail, rule->name));
    } else if (rule->kind == RULE_RANGE) {
        CHECK(!*name && address_range_holds(rule->range, place));
    } else {
        CHECK(*name || address_range_is_public(place));
    }
}

void fuzz(const char *data, size_t size)
{
    auto_free char *text = fuzz_text(data, size);
    const char *place = fuzz_cut(text, "\n");
    struct target target;
    bool has_target = !target_parse(place, strlen(place), 443, &target);
    if (has_target)
        check_spelling(&target);

    struct rule rule;
    if (rule_parse(text, &rule) || rule.kind == RULE_GROUP)
        return;
    CHECK(rule.first_port && rule.first_port <= rule.last_port && rule.range.bits <= ADDRESS_BITS);
    json_auto_t *list = json_pack("[s]", text);
    CHECK(list && rules_cover((struct rules){list}, text));
    if (has_target && rules_allow_target((struct rules){list}, &target))
        check_allowed(&rule, &target);
}
