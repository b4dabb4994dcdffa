/* The checks of a tool that need no interpreter, and so hold on any image. */
#include "operations.h"
#include "schema.h"
#include "secrets.h"

#include "hutch/base/memory.h"

#include <string.h>

struct findings {
    json_t *errors;
    json_t *warnings;
    const char *field; /* The one that is being searched for secrets. */
};

static void add(json_t *list, json_t *finding)
{
    if (json_array_size(list) < WORKER_MAX_FINDINGS)
        (void)json_array_append(list, finding);
    json_decref(finding);
}

/* `test` counts from 1, and is 0 for none. */
static void add_sentences(json_t *list, const char *check, size_t test, const json_t *sentences)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        add(list, json_pack("{ss so* sO}", "check", check, "test",
                            test ? json_integer((json_int_t)test) : NULL, "message",
                            json_array_get(sentences, i)));
}

static void on_secret(void *context, const char *kind, size_t line)
{
    struct findings *findings = context;
    bool is_code = strcmp(findings->field, "code") == 0;
    add(findings->errors,
        json_pack("{ss so* so}", "check", "secrets", "line",
                  is_code ? json_integer((json_int_t)line) : NULL, "message",
                  json_sprintf("\"%s\" holds what looks like %s. Remove it, and take it from the "
                               "input or from a variable of the template",
                               findings->field, kind)));
}

/* A line for each key and string, so that no escape stands before a secret and hides it. */
static void flatten(json_t *value, struct buffer *text)
{
    if (json_is_string(value)) {
        buffer_append(text, json_string_value(value), json_string_length(value));
        buffer_append_text(text, "\n");
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        flatten(json_array_get(value, i), text);
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member) {
        buffer_printf(text, "%s\n", name);
        flatten(member, text);
    }
}

static void find_secrets(json_t *tool, struct findings *findings)
{
    json_t *value = NULL;
    json_object_foreach (tool, findings->field, value) {
        auto_buffer struct buffer text = {0};
        flatten(value, &text);
        if (secrets_find(text.data, text.size, strcmp(findings->field, "code") == 0,
                         (struct secret_visitor){on_secret, findings}) < 0)
            add(findings->errors,
                json_pack("{ss so}", "check", "secrets", "message",
                          json_sprintf("\"%s\" takes too long to search for secrets, so make it "
                                       "shorter",
                                       findings->field)));
    }
}

static void check_input(json_t *schema, const json_t *holder, size_t test, json_t *errors)
{
    json_t *given = json_object_get(holder, "input");
    json_auto_t *input = json_is_object(given) ? json_incref(given) : json_object();
    json_auto_t *faults = json_array();
    schema_validate(schema, input, faults);
    add_sentences(errors, "schema", test, faults);
}

static void check_schema(const json_t *tool, const struct findings *findings)
{
    json_t *schema = json_object_get(tool, "input_schema");
    const json_t *type = json_object_get(schema, "type");
    const json_t *tests = json_object_get(tool, "tests");
    json_auto_t *object = json_string("object");
    json_auto_t *faults = json_array();
    json_auto_t *notes = json_array();
    if (type && !json_equal(type, object))
        (void)json_array_append_new(
            faults, json_string("input_schema.type must be \"object\", as every input is one"));
    schema_check(schema, faults, notes);
    add_sentences(findings->errors, "schema", 0, faults);
    add_sentences(findings->warnings, "schema", 0, notes);
    for (size_t i = 0; i < json_array_size(tests) && json_array_size(faults) == 0; i++)
        check_input(schema, json_array_get(tests, i), i + 1, findings->errors);
}

int operation_check_tool(struct request *request, struct error *err)
{
    struct wire_reader input;
    int rc = request_map_input(&input, err);
    if (rc < 0)
        return rc;
    json_error_t syntax;
    json_auto_t *job = json_loadb(input.at, input.left, JSON_ALLOW_NUL, &syntax);
    if (!job)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "read the tool: %s", syntax.text);
    json_auto_t *result = json_pack("{s[] s[]}", "errors", "warnings");
    struct findings findings = {json_object_get(result, "errors"),
                                json_object_get(result, "warnings")};
    if (json_object_get(job, "code")) {
        find_secrets(job, &findings);
        /* Any other finding might quote the secret. */
        if (json_array_size(findings.errors) == 0)
            check_schema(job, &findings);
    } else {
        check_input(json_object_get(job, "input_schema"), job, 0, findings.errors);
    }
    auto_free char *text = json_dumps(result, JSON_COMPACT);
    wire_put_string(&request->result, text);
    return 0;
}
