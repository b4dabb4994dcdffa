/* Every question is whether one rule lies within another: a destination is the narrowest rule. A
 * session's few rules are parsed as they are needed, so that it keeps nothing for them. */
#include "rules.h"

#include "../sessions/record.h"
#include "hutch/base/memory.h"
#include "rules_syntax.h"

#include <stdio.h>
#include <string.h>

enum { MAX_GROUPS = 64, MAX_RULES_IN_GROUP = 1024 };

struct group {
    char *name;
    struct rule *members;
    size_t count;
    json_t *texts;
};

struct rule_groups {
    size_t count;
    struct group items[MAX_GROUPS];
};

static const char *check_rule(const char *text)
{
    struct rule rule;
    return rule_parse(text, &rule);
}

static const char *check_member(const char *text)
{
    return text[0] == '@' ? "must not be another group" : check_rule(text);
}

const struct field rules_item_field = {NULL, FIELD_STRING, .min = 1, .max = RULE_MAX_BYTES,
                                       .rule = check_rule};

static const struct field member_field = {NULL, FIELD_STRING, .rule = check_member};
static const struct field group_key = {NULL, FIELD_STRING, .rule = rule_check_group_name};
static const struct field group_field = {NULL, FIELD_ARRAY, .max = MAX_RULES_IN_GROUP,
                                         .item = &member_field};

const struct field rules_config_fields[] = {
    {"network_groups", FIELD_MAP, .max = MAX_GROUPS, .key = &group_key, .item = &group_field},
    {0},
};

static bool parse_at(const json_t *list, size_t index, struct rule *rule)
{
    return !rule_parse(json_string_value(json_array_get(list, index)), rule);
}

struct rule_groups *rules_make_groups(const json_t *config)
{
    struct rule_groups *groups = memory_alloc(sizeof(*groups));
    const char *name = NULL;
    const json_t *list = NULL;
    json_object_foreach (fields_get(config, "network_groups"), name, list) {
        struct group *group = &groups->items[groups->count++];
        group->name = memory_strdup(name);
        group->texts = json_deep_copy(list);
        group->members = memory_resize(NULL, json_array_size(list) + 1, sizeof(struct rule));
        for (size_t i = 0; i < json_array_size(list); i++)
            group->count += parse_at(list, i, &group->members[group->count]);
    }
    return groups;
}

void rules_free_groups(struct rule_groups *groups)
{
    for (size_t i = 0; groups && i < groups->count; i++) {
        free(groups->items[i].name);
        free(groups->items[i].members);
        json_decref(groups->items[i].texts);
    }
    free(groups);
}

static const struct group *find_group(const struct rule_groups *groups, const char *name)
{
    for (size_t i = 0; groups && i < groups->count; i++)
        if (strcmp(groups->items[i].name, name) == 0)
            return &groups->items[i];
    return NULL;
}

int rules_check_groups(struct rules rules, struct error *err)
{
    for (size_t i = 0; i < json_array_size(rules.list); i++) {
        const char *text = json_string_value(json_array_get(rules.list, i));
        if (text[0] == '@' && !find_group(rules.groups, text + 1))
            return error_hint(err,
                              error_refuse(err, ERROR_INVALID_ARGUMENT,
                                           "network.allow[%zu]: there is no group %s", i, text),
                              "The operator names groups in the configuration's network_groups.");
    }
    return 0;
}

json_t *rules_expand(struct rules rules)
{
    json_t *expanded = json_array();
    for (size_t i = 0; i < json_array_size(rules.list); i++) {
        json_t *rule = json_array_get(rules.list, i);
        const char *text = json_string_value(rule);
        const struct group *group = text[0] == '@' ? find_group(rules.groups, text + 1) : NULL;
        if (group)
            (void)json_array_extend(expanded, group->texts);
        else if (text[0] != '@')
            (void)json_array_append(expanded, rule);
    }
    return expanded;
}

static bool is_beneath(const char *name, const char *suffix)
{
    size_t size = strlen(name);
    size_t tail = strlen(suffix);
    return size > tail && name[size - tail - 1] == '.' && strcmp(name + size - tail, suffix) == 0;
}

static bool holds_place(const struct rule *outer, const struct rule *inner)
{
    bool is_same = outer->kind == inner->kind && strcmp(outer->name, inner->name) == 0;
    switch (outer->kind) {
    case RULE_PUBLIC:
        return inner->kind == RULE_RANGE ? address_range_is_public(inner->range)
                                         : inner->kind != RULE_GROUP;
    case RULE_SUFFIX:
        return is_same || is_beneath(inner->name, outer->name);
    case RULE_RANGE:
        /* By its bits alone, ::/0 would hold all of IPv4. */
        return is_same && address_is_v4(outer->range.first) == address_is_v4(inner->range.first) &&
               address_range_holds(outer->range, inner->range);
    default:
        return is_same;
    }
}

static bool holds(const struct rule *outer, const struct rule *inner)
{
    bool has_ports =
        inner->first_port == RULES_ANY_PORT ||
        (outer->first_port <= inner->first_port && inner->last_port <= outer->last_port);
    return has_ports && holds_place(outer, inner);
}

static bool any_holds(struct rules rules, const struct rule *inner)
{
    for (size_t i = 0; i < json_array_size(rules.list); i++) {
        struct rule rule;
        if (!parse_at(rules.list, i, &rule))
            continue;
        if (holds(&rule, inner))
            return true;
        const struct group *group =
            rule.kind == RULE_GROUP ? find_group(rules.groups, rule.name) : NULL;
        for (size_t j = 0; group && j < group->count; j++)
            if (holds(&group->members[j], inner))
                return true;
    }
    return false;
}

bool rules_cover(struct rules bound, const char *text)
{
    struct rule rule;
    if (rule_parse(text, &rule))
        return false;
    if (any_holds(bound, &rule))
        return true;
    const struct group *group =
        rule.kind == RULE_GROUP ? find_group(bound.groups, rule.name) : NULL;
    for (size_t i = 0; group && i < group->count; i++)
        if (!any_holds(bound, &group->members[i]))
            return false;
    return group;
}

struct rules rules_of_session(const struct session *session)
{
    return (struct rules){session->spec.allow, session->core->rule_groups,
                          remote_is_helper(session)};
}

bool rules_allow_name(struct rules rules, const char *name, uint16_t port)
{
    struct rule wanted = {RULE_NAME, port, port};
    (void)snprintf(wanted.name, sizeof(wanted.name), "%s", name);
    return any_holds(rules, &wanted);
}

bool rules_allow_address(struct rules rules, struct address address, uint16_t port)
{
    const struct rule wanted = {RULE_RANGE, port, port, {address_unwrap(address), ADDRESS_BITS}};
    return !address_range_is_void(wanted.range) && any_holds(rules, &wanted);
}

bool rules_allow_target(struct rules rules, const struct target *target)
{
    return target->host.name[0] ? rules_allow_name(rules, target->host.name, target->port)
                                : rules_allow_address(rules, target->host.address, target->port);
}

bool rules_allow_resolved(struct rules rules, struct address address, uint16_t port)
{
    const struct address_range range = {address, ADDRESS_BITS};
    return address_range_is_public(range) ||
           (rules.trusts_names && !address_range_is_void(range)) ||
           rules_allow_address(rules, address, port);
}
