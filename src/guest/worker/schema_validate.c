/* Holds a value to a schema that schema_check() has passed. */
#include "schema.h"

#include "regex.h"
#include "value.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 512, MAX_STEPS = 5 * 1000 * 1000, MAX_US = 5 * 1000 * 1000 };

struct walk {
    json_t *root;
    json_t *faults; /* NULL while a branch is only being tried. */
    struct buffer place;
    struct regex *regex; /* The last one, which an array's items are likely to share. */
    const char *pattern;
    unsigned depth;
    unsigned steps;
    uint64_t deadline_us;
    /* Once set, no verdict counts: under "not", a failure would pass for a success. */
    bool gave_up;
};

/* Each gives whether the value keeps the rule that is `schema[keyword]`. */
struct site {
    struct walk *walk;
    json_t *schema;
    json_t *rule;
    json_t *value;
};

static bool holds(struct walk *walk, json_t *schema, json_t *value);

static bool step(struct walk *walk)
{
    if (++walk->steps > MAX_STEPS || walk->depth > MAX_DEPTH ||
        (walk->steps % 256 == 0 && clock_monotonic_us() > walk->deadline_us))
        walk->gave_up = true;
    return !walk->gave_up;
}

static bool fault(struct walk *walk, const char *verb, const char *words)
{
    if (walk->faults && !walk->gave_up && json_array_size(walk->faults) < SCHEMA_MAX_FAULTS)
        (void)json_array_append_new(walk->faults, schema_sentence(&walk->place, verb, words));
    return false;
}

static bool fault_quoting(struct walk *walk, const char *verb, const json_t *rule)
{
    auto_free char *text =
        walk->faults ? json_dumps(rule, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG)) : NULL;
    return text ? fault(walk, verb, text) : false;
}

static bool tries(struct walk *walk, json_t *schema, json_t *value)
{
    json_t *faults = take_ptr(&walk->faults);
    bool held = holds(walk, schema, value);
    walk->faults = faults;
    return held;
}

/* `name` is NULL for an array's item. */
static bool holds_inside(struct walk *walk, const char *name, size_t index, json_t *schema,
                         json_t *value)
{
    size_t size = walk->place.size;
    if (name)
        buffer_printf(&walk->place, ".%.400s", name);
    else
        buffer_printf(&walk->place, "[%zu]", index);
    bool held = holds(walk, schema, value);
    buffer_truncate(&walk->place, size);
    return held;
}

static bool matches(struct walk *walk, const char *pattern, const char *text, size_t size)
{
    struct error err;
    size_t offset = 0;
    if (pattern != walk->pattern) {
        regex_free(take_ptr(&walk->regex));
        (void)regex_compile_ecma(pattern, &walk->regex, &err);
        walk->pattern = pattern;
    }
    int rc = walk->regex && step(walk)
                 ? regex_find(walk->regex, text, size, walk->deadline_us, &offset)
                 : -1;
    walk->gave_up |= rc < 0;
    return rc > 0;
}

static bool keeps_type(const struct site *site)
{
    size_t count = json_is_array(site->rule) ? json_array_size(site->rule) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *name = json_is_array(site->rule) ? json_array_get(site->rule, i) : site->rule;
        if (schema_has_type(site->value, json_string_value(name)))
            return true;
    }
    return false;
}

static bool keeps_const(const struct site *site)
{
    return value_equal(site->rule, site->value);
}

static bool keeps_enum(const struct site *site)
{
    for (size_t i = 0; i < json_array_size(site->rule) && step(site->walk); i++)
        if (value_equal(json_array_get(site->rule, i), site->value))
            return true;
    return false;
}

/* A number itself, and of anything else its characters, items or properties. */
static long double measure(const json_t *value)
{
    if (json_is_number(value))
        return value_number(value);
    size_t count = json_array_size(value) + json_object_size(value);
    const char *text = json_string_value(value);
    for (size_t i = 0, size = json_string_length(value); i < size; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static bool is_at_least(const struct site *site)
{
    return measure(site->value) >= measure(site->rule);
}

static bool is_at_most(const struct site *site)
{
    return measure(site->value) <= measure(site->rule);
}

static bool is_above(const struct site *site)
{
    return !is_at_most(site);
}

static bool is_below(const struct site *site)
{
    return !is_at_least(site);
}

/* 0.07 is a multiple of 0.01 to whoever wrote them, though the nearest doubles are not. */
static bool keeps_multiple(const struct site *site)
{
    if (json_is_integer(site->value) && json_is_integer(site->rule))
        return json_integer_value(site->value) % json_integer_value(site->rule) == 0;
    double times = json_number_value(site->value) / json_number_value(site->rule);
    return isfinite(times) && fabs(times - round(times)) <= fabs(times) * 2 * DBL_EPSILON;
}

static bool keeps_pattern(const struct site *site)
{
    return matches(site->walk, json_string_value(site->rule), json_string_value(site->value),
                   json_string_length(site->value));
}

/* Only items with the same hash are compared, or a long array would take too long. */
static bool keeps_unique(const struct site *site)
{
    json_auto_t *seen = json_object();
    for (size_t i = 0; json_is_true(site->rule) && i < json_array_size(site->value); i++) {
        json_t *item = json_array_get(site->value, i);
        auto_free char *hash = memory_format("%zx", value_hash(item));
        if (!json_object_get(seen, hash))
            (void)json_object_set_new(seen, hash, json_array());
        json_t *alike = json_object_get(seen, hash);
        if (!step(site->walk) || keeps_enum(&(struct site){site->walk, NULL, alike, item}))
            return false;
        (void)json_array_append(alike, item);
    }
    return true;
}

static bool keeps_prefix(const struct site *site)
{
    bool held = true;
    for (size_t i = 0; i < json_array_size(site->rule) && i < json_array_size(site->value); i++)
        held &= holds_inside(site->walk, NULL, i, json_array_get(site->rule, i),
                             json_array_get(site->value, i));
    return held;
}

static bool keeps_items(const struct site *site)
{
    bool held = true;
    for (size_t i = json_array_size(json_object_get(site->schema, "prefixItems"));
         i < json_array_size(site->value) && !site->walk->gave_up; i++)
        held &= holds_inside(site->walk, NULL, i, site->rule, json_array_get(site->value, i));
    return held;
}

static bool keeps_contains(const struct site *site)
{
    for (size_t i = 0; i < json_array_size(site->value) && !site->walk->gave_up; i++)
        if (tries(site->walk, site->rule, json_array_get(site->value, i)))
            return true;
    return false;
}

static bool keeps_required(const struct site *site)
{
    bool held = true;
    for (size_t i = 0; i < json_array_size(site->rule) && step(site->walk); i++)
        if (!json_object_get(site->value, json_string_value(json_array_get(site->rule, i))))
            held =
                fault_quoting(site->walk, "must have the property", json_array_get(site->rule, i));
    return held;
}

static bool keeps_dependent(const struct site *site)
{
    bool held = true;
    const char *name = NULL;
    json_t *names = NULL;
    json_object_foreach (site->rule, name, names)
        if (json_object_get(site->value, name))
            held &= keeps_required(&(struct site){site->walk, NULL, names, site->value});
    return held;
}

static bool keeps_properties(const struct site *site)
{
    bool held = true;
    const char *name = NULL;
    json_t *schema = NULL;
    json_object_foreach (site->rule, name, schema)
        if (step(site->walk) && json_object_get(site->value, name))
            held &= holds_inside(site->walk, name, 0, schema, json_object_get(site->value, name));
    return held;
}

static bool keeps_patterned(const struct site *site)
{
    bool held = true;
    const char *pattern = NULL;
    const char *name = NULL;
    json_t *schema = NULL;
    json_t *member = NULL;
    json_object_foreach (site->rule, pattern, schema)
        json_object_foreach (site->value, name, member) {
            if (site->walk->gave_up)
                return false;
            if (matches(site->walk, pattern, name, strlen(name)))
                held &= holds_inside(site->walk, name, 0, schema, member);
        }
    return held;
}

static bool is_declared(const struct site *site, const char *name)
{
    const char *pattern = NULL;
    const json_t *schema = NULL;
    json_object_foreach (json_object_get(site->schema, "patternProperties"), pattern, schema)
        if (matches(site->walk, pattern, name, strlen(name)))
            return true;
    return json_object_get(json_object_get(site->schema, "properties"), name);
}

static bool keeps_additional(const struct site *site)
{
    bool held = true;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (site->value, name, member)
        if (step(site->walk) && !is_declared(site, name))
            held &= holds_inside(site->walk, name, 0, site->rule, member);
    return held;
}

static bool keeps_names(const struct site *site)
{
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach (site->value, name, member) {
        json_auto_t *text = json_string(name);
        if (!tries(site->walk, site->rule, text))
            return false;
    }
    return true;
}

static bool keeps_all(const struct site *site)
{
    bool held = true;
    for (size_t i = 0; i < json_array_size(site->rule); i++)
        held &= holds(site->walk, json_array_get(site->rule, i), site->value);
    return held;
}

static size_t count_held(const struct site *site, size_t enough)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(site->rule) && count < enough; i++)
        count += tries(site->walk, json_array_get(site->rule, i), site->value);
    return count;
}

static bool keeps_any(const struct site *site)
{
    return count_held(site, 1) == 1;
}

static bool keeps_one(const struct site *site)
{
    return count_held(site, 2) == 1;
}

static bool keeps_not(const struct site *site)
{
    return !tries(site->walk, site->rule, site->value);
}

static bool keeps_if(const struct site *site)
{
    json_t *branch =
        json_object_get(site->schema, tries(site->walk, site->rule, site->value) ? "then" : "else");
    return !branch || holds(site->walk, branch, site->value);
}

static bool keeps_reference(const struct site *site)
{
    return holds(site->walk, schema_resolve(site->walk->root, site->rule), site->value);
}

static const struct keyword {
    const char *name;
    const char *type; /* Of the values that it concerns. NULL for all. */
    bool (*is_kept)(const struct site *site);
    const char *verb; /* Goes before the rule. NULL if the function words its own faults. */
} keywords[] = {
    {"type", NULL, keeps_type, "must have the type"},
    {"const", NULL, keeps_const, "must be"},
    {"enum", NULL, keeps_enum, "must be one of"},
    {"minimum", "number", is_at_least, "must be at least"},
    {"maximum", "number", is_at_most, "must be at most"},
    {"exclusiveMinimum", "number", is_above, "must be above"},
    {"exclusiveMaximum", "number", is_below, "must be below"},
    {"multipleOf", "number", keeps_multiple, "must be a multiple of"},
    {"minLength", "string", is_at_least, "must have a length of at least"},
    {"maxLength", "string", is_at_most, "must have a length of at most"},
    {"pattern", "string", keeps_pattern, "must match"},
    {"minItems", "array", is_at_least, "must have a length of at least"},
    {"maxItems", "array", is_at_most, "must have a length of at most"},
    {"uniqueItems", "array", keeps_unique, "repeats an item, and uniqueItems is"},
    {"prefixItems", "array", keeps_prefix},
    {"items", "array", keeps_items},
    {"contains", "array", keeps_contains, "must have an item that fits"},
    {"minProperties", "object", is_at_least, "must have a count of properties of at least"},
    {"maxProperties", "object", is_at_most, "must have a count of properties of at most"},
    {"required", "object", keeps_required},
    {"dependentRequired", "object", keeps_dependent},
    {"properties", "object", keeps_properties},
    {"patternProperties", "object", keeps_patterned},
    {"additionalProperties", "object", keeps_additional},
    {"propertyNames", "object", keeps_names, "must have only property names that fit"},
    {"allOf", NULL, keeps_all},
    {"anyOf", NULL, keeps_any, "must fit at least one of"},
    {"oneOf", NULL, keeps_one, "must fit exactly one of"},
    {"not", NULL, keeps_not, "must not fit"},
    {"if", NULL, keeps_if},
    {"$ref", NULL, keeps_reference},
};

static bool holds(struct walk *walk, json_t *schema, json_t *value)
{
    if (!step(walk))
        return false;
    if (json_is_false(schema))
        return fault(walk, "is", "not allowed");
    bool held = true;
    walk->depth++;
    for (const struct keyword *at = keywords; at < keywords + COUNT_OF(keywords); at++) {
        struct site site = {walk, schema, json_object_get(schema, at->name), value};
        if (!site.rule || (at->type && !schema_has_type(value, at->type)) || at->is_kept(&site))
            continue;
        held = at->verb ? fault_quoting(walk, at->verb, site.rule) : false;
    }
    walk->depth--;
    return held;
}

void schema_validate(json_t *schema, json_t *value, json_t *faults)
{
    struct walk walk = {schema, faults, .deadline_us = clock_monotonic_us() + MAX_US};
    buffer_append_text(&walk.place, "input");
    (void)holds(&walk, schema, value);
    if (walk.gave_up)
        (void)json_array_append_new(
            faults, json_string("input takes too much work to check: it is nested too deeply, a "
                                "pattern backtracks, or \"$ref\" goes round in a circle"));
    regex_free(walk.regex);
    buffer_free(&walk.place);
}
