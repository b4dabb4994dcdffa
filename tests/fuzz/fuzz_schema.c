/* A tool's JSON Schema, then on the next line a value. The faults are bounded and can be sent. */
#include "../../src/guest/worker/schema.h"
#include "harness.h"

void fuzz(const char *data, size_t size)
{
    auto_free char *text = fuzz_text(data, size);
    json_auto_t *value = json_loads(fuzz_cut(text, "\n"), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_auto_t *schema = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_auto_t *faults = json_array();
    json_auto_t *notes = json_array();
    if (!schema)
        return;
    schema_check(schema, faults, notes);
    if (value && !json_array_size(faults))
        schema_validate(schema, value, faults);
    CHECK(json_array_size(faults) <= SCHEMA_MAX_FAULTS + 1);
    check_json(faults);
    check_json(notes);
}
