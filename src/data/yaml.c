/* From libyaml's tree of nodes to JSON values, led by a table of fields if there is one. */
#include "hutch/data/yaml.h"

#include "hutch/base/memory.h"
#include "hutch/data/text.h"
#include "hutch/data/yaml_parse.h"

#include <errno.h>

/* An alias is copied wherever it is used, so a few lines could stand for gigabytes. */
enum { MAX_VALUES = 100000, MAX_TEXT_MIB = 16 };

struct loader {
    const char *file_name;
    yaml_document_t document;
    size_t value_count;
    size_t text_bytes;
    struct error *err;
};

static const char *const null_words[] = {"", "~", "null", "Null", "NULL", NULL};
static const char *const true_words[] = {"true", "True", "TRUE", NULL};
static const char *const false_words[] = {"false", "False", "FALSE", NULL};
/* YAML 1.1's further booleans count only where a table asks for a boolean. */
static const char *const yes_words[] = {"yes", "Yes", "YES", "on", "On", "ON", NULL};
static const char *const no_words[] = {"no", "No", "NO", "off", "Off", "OFF", NULL};

static bool is_among(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words;
}

static yaml_node_t *node_at(struct loader *loader, int index)
{
    return yaml_document_get_node(&loader->document, index);
}

/* NULL unless it is a scalar with no NUL. */
static const char *text_of(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

static json_t *convert_radix(const char *text, const char *prefix, const char *digits, int radix)
{
    if (strncmp(text, prefix, 2) != 0 || !text[2] || text[2 + strspn(text + 2, digits)])
        return NULL;
    errno = 0;
    long long number = strtoll(text + 2, NULL, radix);
    return errno ? NULL : json_integer(number);
}

static json_t *convert_untyped(const char *text)
{
    static const struct field any_number = {.type = FIELD_NUMBER};
    if (is_among(text, true_words) || is_among(text, false_words))
        return json_boolean(is_among(text, true_words));
    json_t *number = convert_radix(text, "0x", "0123456789abcdefABCDEF", 16);
    if (!number)
        number = convert_radix(text, "0o", "01234567", 8);
    return number ? number : fields_convert(&any_number, text);
}

static json_t *convert_scalar(const yaml_node_t *node, const struct field *field)
{
    const char *text = text_of(node);
    bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (field && field->type == FIELD_ANY)
        field = NULL;
    if (!text || (!plain && !field))
        return text_encode((const char *)node->data.scalar.value, node->data.scalar.length,
                           TEXT_UTF8);
    if (plain && is_among(text, null_words))
        return json_null();
    if (!field)
        return convert_untyped(text);
    if (field->type == FIELD_BOOLEAN && (is_among(text, yes_words) || is_among(text, no_words)))
        return json_boolean(is_among(text, yes_words));
    return fields_convert(field, text);
}

static int charge(struct loader *loader, const yaml_node_t *node, int depth)
{
    size_t line = node->start_mark.line;
    if (depth > YAML_MAX_DEPTH)
        return yaml_refuse(loader->err, loader->file_name, line,
                           "aliases nest more than %d levels deep, or one contains itself",
                           YAML_MAX_DEPTH);
    loader->text_bytes += node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0;
    if (++loader->value_count > MAX_VALUES || loader->text_bytes > MAX_TEXT_MIB * MIB)
        return yaml_refuse(loader->err, loader->file_name, line,
                           "more than %d values or %d MiB of text, counting each use of an alias",
                           MAX_VALUES, MAX_TEXT_MIB);
    return 0;
}

/* These give NULL after describing the error. `field` is NULL where the type is not known. */
static json_t *convert(struct loader *loader, const yaml_node_t *node, const struct field *field,
                       int depth);

static json_t *convert_sequence(struct loader *loader, const yaml_node_t *node,
                                const struct field *item, int depth)
{
    json_auto_t *array = json_array();
    for (const yaml_node_item_t *index = node->data.sequence.items.start;
         index < node->data.sequence.items.top; index++)
        if (json_array_append_new(array, convert(loader, node_at(loader, *index), item, depth + 1)))
            return NULL;
    return json_incref(array);
}

static const yaml_node_pair_t *find_pair(struct loader *loader, const yaml_node_t *mapping,
                                         const char *key)
{
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const char *text = text_of(node_at(loader, pair->key));
        if (text && strcmp(text, key) == 0)
            return pair;
    }
    return NULL;
}

static bool is_merge_key(const yaml_node_t *key)
{
    return key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strcmp(text_of(key), "<<") == 0;
}

static int add_pair(struct loader *loader, const yaml_node_t *mapping, const yaml_node_pair_t *pair,
                    const struct field *field, int depth, json_t *object)
{
    const yaml_node_t *key = node_at(loader, pair->key);
    const yaml_node_t *value = node_at(loader, pair->value);
    const char *name = text_of(key);
    size_t line = key->start_mark.line;
    if (!name)
        return yaml_refuse(loader->err, loader->file_name, line, "a key must be plain text");
    if (json_object_get(object, name))
        return yaml_refuse(loader->err, loader->file_name, line,
                           "the key \"%.80s\" is given twice; the first is at line %zu", name,
                           node_at(loader, find_pair(loader, mapping, name)->key)->start_mark.line +
                               1);
    int rc = charge(loader, key, depth);
    if (rc < 0)
        return rc;
    json_t *converted = NULL;
    if (is_merge_key(key) && value->type == YAML_SEQUENCE_NODE)
        converted = convert_sequence(loader, value, field, depth + 1);
    else if (is_merge_key(key) || !field)
        converted = convert(loader, value, field, depth + 1);
    else
        converted = convert(
            loader, value,
            field->type == FIELD_MAP ? field->item : fields_find(field->members, name), depth + 1);
    return json_object_set_new(object, name, converted) ? -EINVAL : 0;
}

/* "<<: *other" brings in the keys that the mapping does not have itself. */
static int merge(struct loader *loader, const yaml_node_t *key, json_t *object)
{
    json_t *merged = json_object_get(object, "<<");
    json_auto_t *sources = json_is_array(merged) ? json_incref(merged) : json_pack("[O]", merged);
    (void)json_object_del(object, "<<");
    for (size_t i = 0; i < json_array_size(sources); i++)
        if (json_object_update_missing(object, json_array_get(sources, i)) < 0)
            return yaml_refuse(loader->err, loader->file_name, key->start_mark.line,
                               "\"<<\" must be given a mapping or a list of mappings");
    return 0;
}

static json_t *convert_mapping(struct loader *loader, const yaml_node_t *node,
                               const struct field *field, int depth)
{
    json_auto_t *object = json_object();
    const yaml_node_t *merge_key = NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        if (add_pair(loader, node, pair, field, depth, object) < 0)
            return NULL;
        if (is_merge_key(node_at(loader, pair->key)))
            merge_key = node_at(loader, pair->key);
    }
    return merge_key && merge(loader, merge_key, object) < 0 ? NULL : json_incref(object);
}

static json_t *convert(struct loader *loader, const yaml_node_t *node, const struct field *field,
                       int depth)
{
    if (charge(loader, node, depth) < 0)
        return NULL;
    if (node->type == YAML_SEQUENCE_NODE)
        return convert_sequence(loader, node, field ? field->item : NULL, depth);
    if (node->type == YAML_MAPPING_NODE)
        return convert_mapping(loader, node, field, depth);
    return convert_scalar(node, field);
}

/* Follows the checker's trail as far as the file has it: a missing field ends at its parent. */
static size_t line_of(struct loader *loader, const yaml_node_t *node, const json_t *trail)
{
    size_t line = node ? node->start_mark.line : 0;
    for (size_t i = 0; node && i < json_array_size(trail); i++) {
        const json_t *step = json_array_get(trail, i);
        if (node->type == YAML_SEQUENCE_NODE) {
            node = node_at(loader, node->data.sequence.items.start[json_integer_value(step)]);
            line = node->start_mark.line;
            continue;
        }
        const yaml_node_pair_t *pair = node->type == YAML_MAPPING_NODE
                                           ? find_pair(loader, node, json_string_value(step))
                                           : NULL;
        if (!pair)
            break;
        line = node_at(loader, pair->key)->start_mark.line;
        node = node_at(loader, pair->value);
    }
    return line;
}

static int load(struct loader *loader, const struct field *table, json_t **object)
{
    const struct field whole = {.type = FIELD_OBJECT, .members = table};
    const yaml_node_t *root = yaml_document_get_root_node(&loader->document);
    json_auto_t *value = root ? convert(loader, root, table ? &whole : NULL, 0) : json_null();
    if (!value)
        return -EINVAL;
    if (json_is_null(value))
        value = json_object();
    if (!json_is_object(value))
        return yaml_refuse(loader->err, loader->file_name, line_of(loader, root, NULL),
                           "expected a mapping (lines of \"key: value\"), not %s",
                           json_is_array(value) ? "a list" : "a single value");
    json_auto_t *trail = json_array();
    int rc = table ? fields_check_traced(table, value, trail, loader->err) : 0;
    if (rc < 0)
        return error_wrap(loader->err, rc, "%s:%zu", loader->file_name,
                          line_of(loader, root, trail) + 1);
    *object = json_incref(value);
    return 0;
}

int yaml_load(const char *file_name, const char *data, size_t size, const struct field *table,
              json_t **object, struct error *err)
{
    struct loader loader = {.file_name = file_name, .err = err};
    int rc = yaml_parse(file_name, data, size, &loader.document, err);
    if (rc < 0)
        return rc;
    rc = load(&loader, table, object);
    yaml_document_delete(&loader.document);
    return rc;
}

size_t yaml_line_of_key(const char *data, size_t size, const char *key)
{
    struct loader loader = {0};
    if (yaml_parse("", data, size, &loader.document, &(struct error){0}) < 0)
        return 1;
    json_auto_t *trail = json_pack("[s]", key);
    size_t line = line_of(&loader, yaml_document_get_root_node(&loader.document), trail);
    yaml_document_delete(&loader.document);
    return line + 1;
}
