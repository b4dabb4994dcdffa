#include "settings.h"

#include "hutch/base/memory.h"
#include "hutch/core/image.h"

enum { DEFAULT_MAX_MB = 32 * 1024, DEFAULT_MAX_ENTRIES = 2000000, MAX_KEYS = 16 };

static const struct field key_file = {NULL, FIELD_STRING, .max = 1024,
                                      .rule = fields_absolute_rule};

const struct field image_config_fields[] = {
    {"max_mb", FIELD_INTEGER, .min = 1, .max = INT32_MAX},
    {"max_entries", FIELD_INTEGER, .min = 1, .max = INT32_MAX},
    {"public_key_files", FIELD_ARRAY, .max = MAX_KEYS, .item = &key_file},
    {0},
};

void images_configure(struct images *images, const json_t *config)
{
    const json_t *given = fields_get(config, "images");
    images->max_bytes = (uint64_t)fields_integer(given, "max_mb", DEFAULT_MAX_MB) * MIB;
    images->max_entries = (uint64_t)fields_integer(given, "max_entries", DEFAULT_MAX_ENTRIES);
    json_decref(images->public_keys);
    images->public_keys = json_incref(fields_get(config, IMAGE_KEYS_KEY));
    json_decref(images->recipes);
    images->recipes = json_incref(fields_get(config, IMAGE_RECIPES_KEY));
}
