#include "pages.h"

#include "hutch/base/memory.h"
#include "hutch/core/session.h"

#include <string.h>

const struct field pages_fields[] = {
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = 128},
    {0},
};

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

json_t *pages_of_keys(json_t *object, const json_t *query, json_t **next_cursor)
{
    const char *cursor = fields_string(query, "cursor", "");
    size_t limit = (size_t)fields_integer(query, "limit", LIST_DEFAULT_ITEMS);
    auto_free const char **names =
        memory_resize(NULL, json_object_size(object) + 1, sizeof(*names));
    size_t count = 0;
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, name, value)
        if (strcmp(name, cursor) > 0)
            names[count++] = name;
    qsort(names, count, sizeof(*names), compare_names);
    json_t *page = json_array();
    for (size_t i = 0; i < count && i < limit; i++)
        (void)json_array_append_new(page, json_string(names[i]));
    *next_cursor = count > limit ? json_string(names[limit - 1]) : json_null();
    return page;
}
