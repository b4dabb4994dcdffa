/* Whether a schema is one that schema_validate() understands in full. */
#include "schema.h"

#include "regex.h"

#include "hutch/base/buffer.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"

#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

enum shape {
    SHAPE_ANY,
    SHAPE_TEXT,
    SHAPE_FLAG,
    SHAPE_NUMBER,
    SHAPE_POSITIVE,
    SHAPE_COUNT,
    SHAPE_LIST,
    SHAPE_NAMES,
    SHAPE_NAMES_BY_NAME,
    SHAPE_TYPES,
    SHAPE_PATTERN,
    SHAPE_REFERENCE,
    SHAPE_SCHEMA,
    SHAPE_SCHEMAS,
    SHAPE_SCHEMAS_BY_NAME,
    SHAPE_SCHEMAS_BY_PATTERN,
};

static const struct {
    const char *keywords; /* Each between spaces. */
    const char *wanted;
} shapes[] = {
    [SHAPE_ANY] = {" const default "},
    [SHAPE_TEXT] = {" $schema $comment title description format ", "a string"},
    [SHAPE_FLAG] = {" uniqueItems deprecated readOnly writeOnly ", "true or false"},
    [SHAPE_NUMBER] = {" minimum maximum exclusiveMinimum exclusiveMaximum ", "a number"},
    [SHAPE_POSITIVE] = {" multipleOf ", "a number above 0"},
    [SHAPE_COUNT] = {" minLength maxLength minItems maxItems minProperties maxProperties ",
                     "a whole number, 0 or more"},
    [SHAPE_LIST] = {" enum examples ", "an array"},
    [SHAPE_NAMES] = {" required ", "an array of property names, beside \"properties\""},
    [SHAPE_NAMES_BY_NAME] = {" dependentRequired ", "an object of arrays of property names"},
    [SHAPE_TYPES] = {" type ", "object, array, string, integer, number, boolean or null, as a "
                               "string, or an array of those"},
    [SHAPE_PATTERN] = {" pattern ", "a string"},
    [SHAPE_REFERENCE] = {" $ref ", "\"#\", or \"#/$defs/NAME\" or \"#/definitions/NAME\" with a "
                                   "NAME that is there"},
    [SHAPE_SCHEMA] = {" items contains additionalProperties propertyNames not if then else "},
    [SHAPE_SCHEMAS] = {" prefixItems allOf anyOf oneOf ", "an array of one or more schemas"},
    [SHAPE_SCHEMAS_BY_NAME] = {" properties $defs definitions ", "an object of schemas"},
    [SHAPE_SCHEMAS_BY_PATTERN] = {" patternProperties ", "an object of schemas"},
};

static const char *const type_names[] = {"object", "array",   "string", "integer",
                                         "number", "boolean", "null"};

struct review {
    json_t *root;
    json_t *faults;
    json_t *notes;
    struct buffer place;
};

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

bool schema_has_type(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    if (strcmp(type, "integer") == 0)
        return json_is_number(value) && json_number_value(value) == trunc(json_number_value(value));
    return strcmp(type, names[json_typeof(value)]) == 0;
}

json_t *schema_resolve(json_t *root, const json_t *reference)
{
    static const char *const holders[][2] = {{"#/$defs/", "$defs"},
                                             {"#/definitions/", "definitions"}};
    const char *text = is_text(reference) ? json_string_value(reference) : "";
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        if (strncmp(text, holders[i][0], strlen(holders[i][0])) == 0)
            return json_object_get(json_object_get(root, holders[i][1]),
                                   text + strlen(holders[i][0]));
    return strcmp(text, "#") == 0 ? root : NULL;
}

static bool is_type_name(const json_t *value)
{
    for (size_t i = 0; i < COUNT_OF(type_names) && is_text(value); i++)
        if (strcmp(json_string_value(value), type_names[i]) == 0)
            return true;
    return false;
}

static bool is_array_of(const json_t *value, bool (*fits)(const json_t *item))
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!fits(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool has_only_names(json_t *object)
{
    const char *name = NULL;
    const json_t *names = NULL;
    json_object_foreach (object, name, names)
        if (!is_array_of(names, is_text))
            return false;
    return json_is_object(object);
}

static bool has_shape(const struct review *review, enum shape shape, json_t *value)
{
    switch (shape) {
    case SHAPE_TEXT:
    case SHAPE_PATTERN:
        return is_text(value);
    case SHAPE_FLAG:
        return json_is_boolean(value);
    case SHAPE_NUMBER:
        return json_is_number(value);
    case SHAPE_POSITIVE:
        return json_number_value(value) > 0;
    case SHAPE_COUNT:
        return schema_has_type(value, "integer") && json_number_value(value) >= 0;
    case SHAPE_LIST:
        return json_is_array(value);
    case SHAPE_NAMES:
        return is_array_of(value, is_text);
    case SHAPE_NAMES_BY_NAME:
        return has_only_names(value);
    case SHAPE_TYPES:
        return is_type_name(value) || (json_array_size(value) && is_array_of(value, is_type_name));
    case SHAPE_REFERENCE:
        return schema_resolve(review->root, value);
    case SHAPE_SCHEMAS:
        return json_array_size(value);
    case SHAPE_SCHEMAS_BY_NAME:
    case SHAPE_SCHEMAS_BY_PATTERN:
        return json_is_object(value);
    default:
        return true;
    }
}

static void say(const struct review *review, json_t *list, const char *verb, const char *words)
{
    if (json_array_size(list) < SCHEMA_MAX_FAULTS)
        (void)json_array_append_new(list, schema_sentence(&review->place, verb, words));
}

static void check_pattern(const struct review *review, const char *pattern)
{
    struct regex *regex = NULL;
    struct error err;
    if (regex_compile_ecma(pattern, &regex, &err) < 0)
        say(review, review->faults, "does not compile:", err.message);
    regex_free(regex);
}

static void check_schema(struct review *review, json_t *schema, int depth);

static void check_members(struct review *review, enum shape shape, json_t *value, int depth)
{
    size_t size = review->place.size;
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_printf(&review->place, "[%zu]", i);
        check_schema(review, json_array_get(value, i), depth + 1);
        buffer_truncate(&review->place, size);
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member) {
        buffer_printf(&review->place, ".%s", name);
        if (shape == SHAPE_SCHEMAS_BY_PATTERN)
            check_pattern(review, name);
        check_schema(review, member, depth + 1);
        buffer_truncate(&review->place, size);
    }
}

static void check_keyword(struct review *review, const char *keyword, json_t *value, int depth)
{
    auto_free char *word = memory_format(" %s ", keyword);
    size_t shape = strchr(keyword, ' ') ? COUNT_OF(shapes) : 0;
    while (shape < COUNT_OF(shapes) && !strstr(shapes[shape].keywords, word))
        shape++;
    if (shape == COUNT_OF(shapes))
        say(review, review->faults, "is", "not a supported keyword, so remove it or use another");
    else if (!has_shape(review, shape, value))
        say(review, review->faults, "must be", shapes[shape].wanted);
    else if (shape == SHAPE_PATTERN)
        check_pattern(review, json_string_value(value));
    else if (shape == SHAPE_SCHEMA)
        check_schema(review, value, depth + 1);
    else if (shape > SHAPE_SCHEMA)
        check_members(review, shape, value, depth);
    else if (strcmp(keyword, "format") == 0)
        say(review, review->notes, "is", "only a note to callers; \"pattern\" would be enforced");
}

static void check_schema(struct review *review, json_t *schema, int depth)
{
    if (depth > MAX_DEPTH) {
        say(review, review->faults, "is", "nested too deeply");
        return;
    }
    if (!json_is_object(schema) && !json_is_boolean(schema))
        say(review, review->faults, "must be", "a schema: an object, true or false");
    size_t size = review->place.size;
    const char *keyword = NULL;
    json_t *value = NULL;
    json_object_foreach (schema, keyword, value) {
        buffer_printf(&review->place, ".%s", keyword);
        check_keyword(review, keyword, value, depth);
        buffer_truncate(&review->place, size);
    }
}

void schema_check(json_t *schema, json_t *faults, json_t *notes)
{
    struct review review = {schema, faults, notes};
    buffer_append_text(&review.place, "input_schema");
    check_schema(&review, schema, 0);
    buffer_free(&review.place);
}

static void append_cut(struct buffer *out, const char *text)
{
    enum { MAX_BYTES = 300 };
    size_t size = strnlen(text, MAX_BYTES);
    utf8_repair(out, text, size - utf8_unfinished_tail(text, size));
    buffer_append_text(out, text[size] ? "..." : "");
}

json_t *schema_sentence(const struct buffer *place, const char *verb, const char *words)
{
    auto_buffer struct buffer text = {0};
    append_cut(&text, buffer_text(place));
    buffer_printf(&text, " %s ", verb);
    append_cut(&text, words);
    return json_string(text.data);
}
