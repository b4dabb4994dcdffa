#include "values.h"

#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_QUOTED_BYTES = 400 };

#define TOLERANCE 1e-9

/* jansson writes all reals alike, so this is the least that serves every one of them. */
static int digits_for(const json_t *value, int digits)
{
    for (char text[32]; json_is_real(value) && digits < DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof(text), "%.*g", digits, json_real_value(value));
        if (strtod(text, NULL) == json_real_value(value))
            break;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        digits = digits_for(json_array_get(value, i), digits);
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach ((json_t *)value, name, member)
        digits = digits_for(member, digits);
    return digits;
}

void tool_dump(const json_t *value, struct buffer *out)
{
    /* At a power of two, 16 digits may fail where 15 do not. */
    int digits = digits_for(value, DBL_DIG);
    digits = digits > DBL_DIG ? digits_for(value, digits) : digits;
    auto_free char *text =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
    buffer_append_text(out, text);
    buffer_append_text(out, "\n");
}

json_t *values_dump(const json_t *value)
{
    auto_buffer struct buffer text = {0};
    tool_dump(value, &text);
    return json_stringn_nocheck(text.data, text.size - 1);
}

static bool is_alike(const json_t *expected, const json_t *actual)
{
    double one = json_number_value(expected);
    double other = json_number_value(actual);
    if (json_is_number(expected) && json_is_number(actual) &&
        (json_is_real(expected) || json_is_real(actual)))
        return fabs(one - other) <= TOLERANCE * fmax(fabs(one), fabs(other));
    return (json_is_object(expected) && json_is_object(actual)) ||
           (json_is_array(expected) && json_is_array(actual)) || json_equal(expected, actual);
}

static void quote(struct buffer *out, const json_t *value)
{
    auto_buffer struct buffer text = {0};
    if (value)
        tool_dump(value, &text);
    size_t size = text.size > MAX_QUOTED_BYTES ? MAX_QUOTED_BYTES : text.size - !!value;
    buffer_append(out, buffer_text(&text), size - utf8_unfinished_tail(text.data, size));
    buffer_append_text(out, !value ? "absent" : text.size > MAX_QUOTED_BYTES ? "..." : "");
}

/* Either may be NULL. `place` is left as the sentence if they differ. */
static bool differ(struct buffer *place, json_t *expected, json_t *actual)
{
    size_t size = place->size;
    if (!is_alike(expected, actual)) {
        buffer_truncate(place, size > MAX_QUOTED_BYTES ? MAX_QUOTED_BYTES : size);
        buffer_append_text(place, " should be ");
        quote(place, expected);
        buffer_append_text(place, ", but is ");
        quote(place, actual);
        return true;
    }
    for (size_t i = 0; i < json_array_size(expected) || i < json_array_size(actual); i++) {
        buffer_printf(place, "[%zu]", i);
        if (differ(place, json_array_get(expected, i), json_array_get(actual, i)))
            return true;
        buffer_truncate(place, size);
    }
    json_auto_t *both = json_is_object(expected) ? json_copy(expected) : NULL;
    (void)json_object_update(both, actual);
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach (both, name, member) {
        buffer_printf(place, ".%s", name);
        if (differ(place, json_object_get(expected, name), json_object_get(actual, name)))
            return true;
        buffer_truncate(place, size);
    }
    return false;
}

json_t *values_compare(json_t *expected, json_t *actual)
{
    auto_buffer struct buffer place = {0};
    buffer_append_text(&place, "output");
    return differ(&place, expected, actual) ? text_string(place.data) : NULL;
}
