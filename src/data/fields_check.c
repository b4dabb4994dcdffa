/* The checker behind fields_check(), and the wording of its errors. */
#include "hutch/data/fields.h"

#include "hutch/base/buffer.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"
#include "hutch/data/spelling.h"
#include "hutch/data/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_QUOTED_BYTES = 80 };

/* Where a value is. The names are put together only for an error. NULL is the whole object. */
struct place {
    const struct place *parent;
    const char *key; /* NULL for an item of an array. */
    size_t index;
    bool is_key; /* It is the key itself that is being checked. */
};

struct check {
    json_t *trail;
    struct error *err;
};

static void append_short(struct buffer *out, const char *text, size_t size)
{
    size_t kept = number_min(size, MAX_QUOTED_BYTES);
    utf8_escape(out, text, kept - utf8_unfinished_tail(text, kept));
    if (kept < size)
        buffer_append_text(out, "...");
}

static void append_quoted(struct buffer *out, const char *text, size_t size)
{
    buffer_append_text(out, "\"");
    append_short(out, text, size);
    buffer_append_text(out, "\"");
}

static void append_place(struct buffer *out, const struct place *place)
{
    if (place->is_key) {
        buffer_append_text(out, "the key ");
        append_quoted(out, place->key, strlen(place->key));
        buffer_append_text(out, " in ");
    }
    if (place->parent)
        append_place(out, place->parent);
    if (!place->key) {
        buffer_printf(out, "[%zu]", place->index);
    } else if (!place->is_key) {
        buffer_append_text(out, place->parent ? "." : "");
        append_short(out, place->key, strlen(place->key));
    }
}

static void append_value(struct buffer *out, const json_t *value)
{
    if (json_is_string(value)) {
        buffer_append_text(out, "the string ");
        append_quoted(out, json_string_value(value), json_string_length(value));
    } else if (json_is_object(value) || json_is_array(value)) {
        buffer_append_text(out, json_is_array(value) ? "an array" : "an object");
    } else {
        text_dump(value, out);
        buffer_truncate(out, out->size - 1);
    }
}

static void append_range(struct buffer *out, const char *noun, const struct field *field)
{
    if (field->max != 0)
        buffer_printf(out, "%s from %.16g to %.16g", noun, field->min, field->max);
    else
        buffer_printf(out, "%s of at least %.16g", noun, field->min);
}

static void append_expected(struct buffer *out, const struct field *field)
{
    static const char *const nouns[] = {
        [FIELD_STRING] = "a string",        [FIELD_BYTES] = "a string",
        [FIELD_INTEGER] = "a whole number", [FIELD_NUMBER] = "a number",
        [FIELD_BOOLEAN] = "true or false",  [FIELD_CHOICE] = "",
        [FIELD_OBJECT] = "an object",       [FIELD_ARRAY] = "an array",
        [FIELD_MAP] = "an object",
    };
    if (field->type == FIELD_INTEGER || field->type == FIELD_NUMBER)
        append_range(out, nouns[field->type], field);
    else
        buffer_append_text(out, nouns[field->type]);
    if (field->type != FIELD_CHOICE)
        return;
    for (const char *const *choice = field->choices; *choice; choice++)
        buffer_printf(out, "%s\"%s\"",
                      choice == field->choices ? ""
                      : choice[1]              ? ", "
                                               : " or ",
                      *choice);
}

static void leave_trail(json_t *trail, const struct place *place)
{
    if (!trail || !place)
        return;
    leave_trail(trail, place->parent);
    (void)json_array_append_new(trail, place->key ? text_string(place->key)
                                                  : json_integer((json_int_t)place->index));
}

/* The error is the place's name and then the words. */
__attribute__((format(printf, 3, 4))) static int
refuse(const struct check *check, const struct place *place, const char *format, ...)
{
    char words[sizeof(check->err->message)];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(words, sizeof(words), format, args);
    va_end(args);
    auto_buffer struct buffer name = {0};
    append_place(&name, place);
    leave_trail(check->trail, place);
    return error_refuse(check->err, ERROR_INVALID_ARGUMENT, "%s %s", name.data, words);
}

static int refuse_value(const struct check *check, const struct place *place,
                        const struct field *field, const json_t *value)
{
    auto_buffer struct buffer words = {0};
    append_expected(&words, field);
    buffer_append_text(&words, ", not ");
    append_value(&words, value);
    return refuse(check, place, "must be %s", words.data);
}

struct guess {
    const char *nearest;
    size_t distance;
    const char *holder; /* An object beside the unknown field that has a field of its name. */
    struct buffer known;
};

static void guess_name(struct guess *guess, const struct field *table, const char *name)
{
    for (const struct field *field = table; field && (field->name || field->members); field++) {
        if (field->type == FIELD_INCLUDE) {
            guess_name(guess, field->members, name);
            continue;
        }
        size_t distance = spelling_distance(name, field->name);
        if (!guess->nearest || distance < guess->distance) {
            guess->nearest = field->name;
            guess->distance = distance;
        }
        if (field->type == FIELD_OBJECT && fields_find(field->members, name))
            guess->holder = field->name;
        buffer_printf(&guess->known, "%s%s", guess->known.size ? ", " : "", field->name);
    }
}

static int refuse_unknown(const struct check *check, const struct place *place,
                          const struct field *table)
{
    struct guess guess = {0};
    guess_name(&guess, table, place->key);
    auto_buffer struct buffer known = guess.known;
    auto_buffer struct buffer text = {0};
    buffer_append_text(&text, "unknown field \"");
    append_place(&text, place);
    if (guess.holder)
        buffer_printf(&text, "\"; did you mean \"%s.%s\"?", guess.holder, place->key);
    else if (guess.nearest)
        buffer_printf(&text, "\"; the nearest known one is \"%s\"", guess.nearest);
    else
        buffer_append_text(&text, "\"; no fields are taken here");
    leave_trail(check->trail, place);
    int rc = error_refuse(check->err, ERROR_INVALID_ARGUMENT, "%s", text.data);
    return known.size ? error_hint(check->err, rc, "The known fields are %s.", known.data) : rc;
}

static int check_size(const struct check *check, const struct place *place,
                      const struct field *field, size_t size, const char *unit)
{
    if (size == 0 && field->min == 1)
        return refuse(check, place, "must not be empty");
    if ((double)size < field->min)
        return refuse(check, place, "must have at least %.0f %s, not %zu", field->min, unit, size);
    if (field->max != 0 && (double)size > field->max)
        return refuse(check, place, "must have at most %.0f %s, not %zu", field->max, unit, size);
    return 0;
}

static int check_text(const struct check *check, const struct place *place,
                      const struct field *field, const char *text, size_t size)
{
    if (field->type != FIELD_BYTES && memchr(text, '\0', size))
        return refuse(check, place, "must not contain a NUL character");
    int rc = check_size(check, place, field, size, "bytes");
    const char *broken = rc == 0 && field->rule ? field->rule(text) : NULL;
    if (!broken)
        return rc;
    if (place->is_key)
        return refuse(check, place, "%s", broken);
    auto_buffer struct buffer given = {0};
    append_quoted(&given, text, size);
    return refuse(check, place, "%s (it is %s)", broken, given.data);
}

static bool is_in_range(const struct field *field, const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= field->min &&
           (field->max == 0 || number <= field->max);
}

static bool is_choice(const struct field *field, const json_t *value)
{
    for (const char *const *choice = field->choices; json_is_string(value) && *choice; choice++)
        if (json_string_length(value) == strlen(*choice) &&
            strcmp(json_string_value(value), *choice) == 0)
            return true;
    return false;
}

static bool fits(const struct field *field, const json_t *value)
{
    switch (field->type) {
    case FIELD_STRING:
    case FIELD_BYTES:
        return json_is_string(value);
    case FIELD_INTEGER:
        return json_is_integer(value) && is_in_range(field, value);
    case FIELD_NUMBER:
        return is_in_range(field, value);
    case FIELD_BOOLEAN:
        return json_is_boolean(value);
    case FIELD_CHOICE:
        return is_choice(field, value);
    case FIELD_ARRAY:
        return json_is_array(value);
    case FIELD_ANY:
        return true;
    default:
        return json_is_object(value);
    }
}

/* Many languages write every number as a real. Returns the value that is in the place now. */
static json_t *make_whole(json_t *holder, const struct place *place, json_t *value)
{
    double real = json_real_value(value);
    if (!json_is_real(value) || real != trunc(real) || fabs(real) >= 0x1p63)
        return value;
    json_t *whole = json_integer((json_int_t)real);
    if (place->key)
        (void)json_object_set_new(holder, place->key, whole);
    else
        (void)json_array_set_new(holder, place->index, whole);
    return whole;
}

static int check_value(const struct check *check, const struct place *place,
                       const struct field *field, json_t *holder, json_t *value);

static int check_array(const struct check *check, const struct place *place,
                       const struct field *field, json_t *array)
{
    int rc = check_size(check, place, field, json_array_size(array), "items");
    for (size_t i = 0; rc == 0 && i < json_array_size(array); i++)
        rc = check_value(check, &(struct place){.parent = place, .index = i}, field->item, array,
                         json_array_get(array, i));
    return rc;
}

static int check_map(const struct check *check, const struct place *place,
                     const struct field *field, json_t *map)
{
    int rc = check_size(check, place, field, json_object_size(map), "keys");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (map, key, value) {
        struct place entry = {.parent = place, .key = key, .is_key = true};
        if (rc == 0 && field->key)
            rc = check_text(check, &entry, field->key, key, strlen(key));
        entry.is_key = false;
        if (rc == 0 && !json_is_null(value))
            rc = check_value(check, &entry, field->item, map, value);
    }
    return rc;
}

static int check_required(const struct check *check, const struct place *place,
                          const struct field *table, const json_t *object)
{
    int rc = 0;
    for (const struct field *field = table; rc == 0 && field && (field->name || field->members);
         field++) {
        if (field->type == FIELD_INCLUDE)
            rc = check_required(check, place, field->members, object);
        else if (field->required && !fields_get(object, field->name))
            rc = refuse(check, &(struct place){.parent = place, .key = field->name}, "is required");
    }
    return rc;
}

static int check_object(const struct check *check, const struct place *place,
                        const struct field *table, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        struct place member = {.parent = place, .key = key};
        const struct field *field = fields_find(table, key);
        if (!field)
            return refuse_unknown(check, &member, table);
        int rc = json_is_null(value) ? 0 : check_value(check, &member, field, object, value);
        if (rc < 0)
            return rc;
    }
    return check_required(check, place, table, object);
}

static int check_value(const struct check *check, const struct place *place,
                       const struct field *field, json_t *holder, json_t *value)
{
    if (field->type == FIELD_INTEGER)
        value = make_whole(holder, place, value);
    if (!fits(field, value))
        return refuse_value(check, place, field, value);
    switch (field->type) {
    case FIELD_STRING:
    case FIELD_BYTES:
        return check_text(check, place, field, json_string_value(value), json_string_length(value));
    case FIELD_OBJECT:
        return check_object(check, place, field->members, value);
    case FIELD_ARRAY:
        return check_array(check, place, field, value);
    case FIELD_MAP:
        return check_map(check, place, field, value);
    default:
        return 0;
    }
}

int fields_check_traced(const struct field *table, json_t *object, json_t *trail, struct error *err)
{
    if (!object || json_is_object(object))
        return check_object(&(struct check){trail, err}, NULL, table, object);
    auto_buffer struct buffer given = {0};
    append_value(&given, object);
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "expected an object with fields, not %s",
                        given.data);
}

int fields_check(const struct field *table, json_t *object, struct error *err)
{
    return fields_check_traced(table, object, NULL, err);
}
