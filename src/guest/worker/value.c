#include "value.h"

#include <string.h>

long double value_number(const json_t *value)
{
    return json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
}

bool value_equal(json_t *one, json_t *other)
{
    if (json_is_number(one) && json_is_number(other))
        return value_number(one) == value_number(other);
    if (!other || json_typeof(one) != json_typeof(other) ||
        json_array_size(one) != json_array_size(other) ||
        json_object_size(one) != json_object_size(other))
        return false;
    for (size_t i = 0; i < json_array_size(one); i++)
        if (!value_equal(json_array_get(one, i), json_array_get(other, i)))
            return false;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (one, name, member)
        if (!value_equal(member, json_object_get(other, name)))
            return false;
    return !json_is_string(one) || json_equal(one, other);
}

static size_t mix(size_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 1000003;
    return hash;
}

size_t value_hash(json_t *value)
{
    /* Adding 0 turns -0 into 0. */
    double number = json_number_value(value) + 0.0;
    size_t hash =
        mix(json_is_number(value) ? JSON_REAL : json_typeof(value), &number, sizeof(number));
    hash = mix(hash, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        hash = mix(hash, &(size_t){value_hash(json_array_get(value, i))}, sizeof(size_t));
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member)
        hash += mix(value_hash(member), name, strlen(name));
    return hash;
}
