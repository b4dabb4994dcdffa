#include "rules_syntax.h"

#include "hutch/base/number.h"

#include <stdio.h>
#include <string.h>

enum { MAX_GROUP_NAME_BYTES = 64 };

const char *rule_check_group_name(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    return size && size <= MAX_GROUP_NAME_BYTES && !text[size]
               ? NULL
               : "must name a group with up to 64 lower-case letters, digits, \"-\" and \"_\"";
}

/* IPv6 has colons of its own, so its ports follow a bracket or a prefix length. */
static char *find_ports(char *text)
{
    char *mark = strpbrk(text, "]/");
    char *colon = strchr(mark ? mark : text, ':');
    return colon && (mark || !strchr(colon + 1, ':')) ? colon : NULL;
}

static const char *parse_ports(const char *text, struct rule *rule)
{
    const char *dash = strchr(text, '-');
    const char *last = dash ? dash + 1 : text;
    rule->first_port = target_parse_port(text, strcspn(text, "-"));
    rule->last_port = target_parse_port(last, strlen(last));
    return rule->first_port && rule->first_port <= rule->last_port
               ? NULL
               : "must end in a port from 1 to 65535, or in ports like 8000-8100";
}

static bool has_bits_past_prefix(struct address_range range)
{
    for (unsigned bit = range.bits; bit < ADDRESS_BITS; bit++)
        if (range.first.bytes[bit / 8] & (0x80 >> bit % 8))
            return true;
    return false;
}

/* `length` is NULL for one address. */
static const char *make_range(struct address first, bool as_v6, const char *length,
                              struct rule *rule)
{
    unsigned skipped = as_v6 ? 0 : ADDRESS_V4_BITS;
    uint64_t bits = ADDRESS_BITS - skipped;
    if (length && (number_parse(length, &bits) < 0 || bits > ADDRESS_BITS - skipped))
        return "must have a prefix length of at most 32, or 128 for IPv6";
    struct address_range range = {first, skipped + (unsigned)bits};
    if (has_bits_past_prefix(range))
        return "has bits set past its prefix length: give the range's first address";
    if (address_range_is_void(range))
        return "is an unspecified, multicast or broadcast address, which cannot be connected to";
    rule->kind = RULE_RANGE;
    rule->range = address_range_unwrap(range);
    return NULL;
}

static const char *parse_place(char *text, struct rule *rule)
{
    size_t size = strlen(text);
    if (text[0] == '[' && text[size - 1] == ']' && strchr(text, '/')) {
        text[size - 1] = '\0';
        text++;
    }
    bool is_suffix = strncmp(text, "*.", 2) == 0;
    char *length = is_suffix ? text + 2 : text;
    const char *place = strsep(&length, "/");
    if (strchr(place, '*') || (is_suffix && strchr(place, ':')))
        return "may have \"*\" only alone, or before a name as in *.example.org";
    struct host host;
    const char *fault = host_parse(place, strlen(place), &host);
    if (fault)
        return fault;
    if (!host.name[0])
        return is_suffix ? "has \"*.\" before an address: write a range like 10.1.0.0/16"
                         : make_range(host.address, strchr(place, ':'), length, rule);
    if (length)
        return "has a path, but a rule is for a whole host";
    rule->kind = is_suffix ? RULE_SUFFIX : RULE_NAME;
    memcpy(rule->name, host.name, sizeof(rule->name));
    return NULL;
}

const char *rule_parse(const char *text, struct rule *rule)
{
    *rule = (struct rule){RULE_PUBLIC, 1, UINT16_MAX};
    if (text[0] == '@') {
        rule->kind = RULE_GROUP;
        (void)snprintf(rule->name, sizeof(rule->name), "%s", text + 1);
        return rule_check_group_name(text + 1);
    }
    if (strstr(text, "://"))
        return "is a URL: give its host alone, like example.org or example.org:443";
    char copy[RULE_MAX_BYTES + 1];
    if ((size_t)snprintf(copy, sizeof(copy), "%s", text) > RULE_MAX_BYTES)
        return "is over 300 bytes";
    char *colon = find_ports(copy);
    if (colon)
        *colon = '\0';
    const char *fault = strcmp(copy, "*") == 0 ? NULL : parse_place(copy, rule);
    return fault || !colon ? fault : parse_ports(colon + 1, rule);
}
