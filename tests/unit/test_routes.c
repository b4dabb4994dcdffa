/* Compares the route tables with docs/openapi.yaml: operations, their access, parameters and body
 * fields, with their types and limits. Each side becomes a set of lines, and the sets must be
 * equal. It runs from the top of the source tree. */
#include "cases.h"

#include "../../src/api/rest/routes.h"
#include "hutch/base/fd.h"
#include "hutch/data/yaml.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

static const struct {
    const char *name, *min, *max;
} types[] = {
    [FIELD_STRING] = {"string", "minLength", "maxLength"},
    [FIELD_BYTES] = {"string", "minLength", "maxLength"},
    [FIELD_INTEGER] = {"integer", "minimum", "maximum"},
    [FIELD_NUMBER] = {"number", "minimum", "maximum"},
    [FIELD_BOOLEAN] = {"boolean", "", ""},
    [FIELD_CHOICE] = {"string", "", ""},
    [FIELD_OBJECT] = {"object", "", ""},
    [FIELD_ARRAY] = {"array", "minItems", "maxItems"},
    [FIELD_MAP] = {"object", "minProperties", "maxProperties"},
    [FIELD_ANY] = {"any", "", ""},
};

static const char *const access_names[] = {
    [ACCESS_HOST] = "host", [ACCESS_TENANT] = "tenant", [ACCESS_MANAGE] = "manage",
    [ACCESS_WORK] = "work", [ACCESS_HALT] = "halt",     [ACCESS_INSPECT] = "inspect",
    [ACCESS_READ] = "read", [ACCESS_INFO] = "info",
};

struct side {
    json_t *lines; /* Its keys are the set. */
    const json_t *document;
};

static void add_line(struct side *side, const char *line)
{
    assert_int_equal(json_object_set_new(side->lines, line, json_null()), 0);
}

static void add_value(struct side *side, const char *place, const char *type, double min,
                      double max, bool required)
{
    auto_free char *line = memory_format("%s: %s, min %.16g, max %.16g%s", place, type, min, max,
                                         required ? ", required" : "");
    add_line(side, line);
}

static void add_detail(struct side *side, const char *place, const char *verb, const char *detail)
{
    auto_free char *line = memory_format("%s %s %s", place, verb, detail);
    add_line(side, line);
}

static void add_table(struct side *side, const char *place, const struct field *table);

static void add_field(struct side *side, const char *place, const struct field *field)
{
    add_value(side, place, types[field->type].name, field->min, field->max, field->required);
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        add_detail(side, place, "may be", *choice);
    add_table(side, place, field->members);
    auto_free char *inside = memory_format("%s[]", place);
    if (field->item)
        add_field(side, inside, field->item);
}

static void add_table(struct side *side, const char *place, const struct field *table)
{
    for (const struct field *field = table; field && (field->name || field->members); field++) {
        if (field->type == FIELD_INCLUDE) {
            add_table(side, place, field->members);
            continue;
        }
        auto_free char *member = memory_format("%s.%s", place, field->name);
        add_field(side, member, field);
    }
}

static void add_route(struct side *side, const struct api_route *route)
{
    auto_free char *place = memory_format("%s %s", route->method, route->path);
    auto_free char *query = memory_format("%s query", place);
    auto_free char *body = memory_format("%s body", place);
    add_detail(side, place, "needs", route->flags & API_PUBLIC ? "no key" : "a key");
    add_detail(side, place, "has x-access",
               route->flags & API_PUBLIC ? "public" : access_names[route->access]);
    if (route->flags & API_RAW_BODY)
        add_detail(side, place, "takes", "raw bytes");
    if (route->flags & API_IDEMPOTENT)
        add_detail(side, place, "takes", "Idempotency-Key");
    add_table(side, query, route->query);
    add_table(side, body, route->body);
}

/* The value under a key, or with no key the value itself, after following its reference. */
static json_t *look(const struct side *side, json_t *holder, const char *key)
{
    json_t *value = key ? json_object_get(holder, key) : holder;
    auto_free char *path = memory_strdup(fields_string(value, "$ref", NULL));
    if (!path)
        return value;
    const json_t *parent = side->document;
    for (char *rest = path + strlen("#/"); rest; parent = value)
        value = json_object_get(parent, strsep(&rest, "/"));
    assert_non_null(value);
    return value;
}

static bool has_word(const json_t *array, const char *word)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (strcmp(json_string_value(json_array_get(array, i)), word) == 0)
            return true;
    return false;
}

static void add_properties(struct side *side, const char *place, json_t *schema);

static void add_schema(struct side *side, const char *place, json_t *schema, bool required)
{
    /* Where null is allowed too, it comes second. */
    json_t *named = json_object_get(schema, "type");
    const char *type = json_string_value(json_is_array(named) ? json_array_get(named, 0) : named);
    type = type ? type : "any";
    double min = 0;
    double max = 0;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        min = fields_number(schema, types[i].min, min);
        max = fields_number(schema, types[i].max, max);
    }
    add_value(side, place, type, min, max, required);
    const json_t *choices = json_object_get(schema, "enum");
    for (size_t i = 0; i < json_array_size(choices); i++)
        add_detail(side, place, "may be", json_string_value(json_array_get(choices, i)));
    add_properties(side, place, schema);
    json_t *item = look(side, schema, strcmp(type, "array") ? "additionalProperties" : "items");
    auto_free char *inside = memory_format("%s[]", place);
    if (json_is_object(item))
        add_schema(side, inside, item, false);
}

static void add_properties(struct side *side, const char *place, json_t *schema)
{
    const char *name = NULL;
    json_t *property = NULL;
    json_object_foreach (json_object_get(schema, "properties"), name, property) {
        auto_free char *member = memory_format("%s.%s", place, name);
        add_schema(side, member, look(side, property, NULL),
                   has_word(json_object_get(schema, "required"), name));
    }
}

static void add_parameter(struct side *side, const char *place, json_t *parameter)
{
    const char *name = fields_string(parameter, "name", "");
    auto_free char *member = memory_format("%s query.%s", place, name);
    if (strcmp(fields_string(parameter, "in", ""), "query") == 0)
        add_schema(side, member, look(side, parameter, "schema"),
                   fields_boolean(parameter, "required", false));
    else if (strcmp(name, "Idempotency-Key") == 0)
        add_detail(side, place, "takes", name);
}

static void add_operation(struct side *side, const char *method, const char *path,
                          json_t *operation)
{
    auto_free char *place = memory_format("%s %s", method, path);
    for (char *letter = place; *letter != ' '; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    add_detail(side, place, "needs", json_object_get(operation, "security") ? "no key" : "a key");
    add_detail(side, place, "has x-access", fields_string(operation, "x-access", "nothing"));
    const json_t *parameters = json_object_get(operation, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        add_parameter(side, place, look(side, json_array_get(parameters, i), NULL));
    json_t *content = look(side, look(side, operation, "requestBody"), "content");
    if (json_object_get(content, "application/octet-stream"))
        add_detail(side, place, "takes", "raw bytes");
    auto_free char *body = memory_format("%s body", place);
    add_properties(side, body, look(side, look(side, content, "application/json"), "schema"));
}

static void add_document(struct side *side)
{
    const char *path = NULL;
    json_t *item = NULL;
    json_object_foreach (json_object_get(side->document, "paths"), path, item) {
        const char *method = NULL;
        json_t *operation = NULL;
        json_object_foreach (item, method, operation)
            if (json_is_object(operation))
                add_operation(side, method, path, operation);
    }
}

static int report_missing(const struct side *from, const struct side *in, const char *label)
{
    int count = 0;
    const char *line = NULL;
    json_t *value = NULL;
    json_object_foreach (from->lines, line, value) {
        if (json_object_get(in->lines, line))
            continue;
        print_error("%s: %s\n", label, line);
        count++;
    }
    return count;
}

UNIT_TEST(the_routes_and_the_document_say_the_same)
{
    struct error err;
    auto_buffer struct buffer text = {0};
    auto_close int fd = fd_open(AT_FDCWD, "docs/openapi.yaml", O_RDONLY, 0);
    json_auto_t *document = NULL;
    assert_int_equal(fd_read_all(fd, &text, MIB), 0);
    if (yaml_load("docs/openapi.yaml", text.data, text.size, NULL, &document, &err) < 0)
        fail_msg("%s", err.message);

    json_auto_t *real_lines = json_object();
    json_auto_t *documented_lines = json_object();
    struct side real = {real_lines, NULL};
    struct side documented = {documented_lines, document};
    for (const struct api_route *const *table = rest_route_tables; *table; table++)
        for (const struct api_route *route = *table; route->method; route++)
            add_route(&real, route);
    add_document(&documented);
    assert_true(json_object_size(real_lines) > 0);
    assert_int_equal(report_missing(&real, &documented, "only in the code") +
                         report_missing(&documented, &real, "only in the document"),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_routes_and_the_document_say_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
