#include "describe.h"

#include "hutch/base/memory.h"

#include <string.h>

/* The text is in a quoted here-document, so nothing in it needs escaping. */
static void begin_case(struct buffer *out, const char *name)
{
    buffer_printf(out, "    '%s') cat <<'END'\n", name);
}

static void end_case(struct buffer *out)
{
    buffer_append_text(out, "END\n        ;;\n");
}

static void put_group(struct buffer *out, const struct option_group *group)
{
    for (const struct option_row *row = group->rows; row->name; row++) {
        const char *value = row->value_name ? row->value_name : "-";
        buffer_printf(out, "option\t--%s\t%s\t%s\n", row->name, value, row->help);
        if (row->letter)
            buffer_printf(out, "option\t-%c\t%s\t%s\n", row->letter, value, row->help);
    }
}

static void put_verb(struct buffer *out, const struct verb *verb)
{
    begin_case(out, verb->name);
    buffer_printf(out, "synopsis\t%s\n", verb->synopsis);
    for (const struct option_group *const *group = verb->groups; group && *group; group++)
        put_group(out, *group);
    put_group(out, &common_options);
    end_case(out);
}

/* The verbs of a family stand together in the table. */
static bool opens_family(const struct verb *const *verb, const char *first_word)
{
    return verbs_second_word(*verb, first_word) &&
           (verb == verbs || !verbs_second_word(verb[-1], first_word));
}

static void put_family(struct buffer *out, const char *family)
{
    begin_case(out, family);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        if (verbs_second_word(*verb, family))
            buffer_printf(out, "verb\t%s\t-\t%s\n", verbs_second_word(*verb, family),
                          (*verb)->summary);
    put_group(out, &common_options);
    end_case(out);
}

void describe_completion(struct buffer *out)
{
    auto_buffer struct buffer first_words = {0};
    buffer_append_text(out, "\n_hutch_table() {\n    case $1 in\n");
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        const char *name = (*verb)->name;
        auto_free char *word = memory_format("%.*s", (int)strcspn(name, " "), name);
        put_verb(out, *verb);
        if (opens_family(verb, word)) {
            put_family(out, word);
            buffer_printf(&first_words, "verb\t%s\t-\tWork with %ss\n", word, word);
        } else if (!strchr(name, ' ')) {
            buffer_printf(&first_words, "verb\t%s\t-\t%s\n", name, (*verb)->summary);
        }
    }
    begin_case(out, "");
    buffer_append(out, first_words.data, first_words.size);
    put_group(out, &common_options);
    end_case(out);
    buffer_append_text(out, "    esac\n}\n");
}
