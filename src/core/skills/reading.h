/* One SKILL.md while it is being read, shared by the steps of that. Lines count from 0. */
#pragma once

#include "document.h"
#include "hutch/data/yaml_parse.h"

struct skill_reading {
    const struct skill_source *source;
    struct skill_document *document;
    struct buffer text; /* UTF-8, with no mark, no NUL, and newlines alone for line ends. */
    struct buffer yaml; /* Each line of the front matter is on the line that it has in the file. */
    struct error *err;
};

/* Adds to one of the document's findings. */
void skill_note(const struct skill_reading *reading, json_t *findings, size_t line,
                const char *format, ...) __attribute__((format(printf, 4, 5)));

#define skill_note_error(reading, ...)                                                             \
    skill_note(reading, (reading)->document->findings.errors, __VA_ARGS__)
#define skill_note_warning(reading, ...)                                                           \
    skill_note(reading, (reading)->document->findings.warnings, __VA_ARGS__)
#define skill_refuse(reading, ...)                                                                 \
    yaml_refuse((reading)->err, (reading)->source->file_name, __VA_ARGS__)

/* The start of the line after the one that `at` is in, or the end of the text. */
const char *skill_next_line(const char *at);
size_t skill_line_of(const char *text, const char *at);

/* Fills in `text`. */
int skill_decode(struct skill_reading *reading);

/* Turns `yaml` into the document's front matter. */
int skill_front_matter_load(struct skill_reading *reading);
/* The line that a key of the front matter is on, or 0. */
size_t skill_front_matter_line(const struct skill_reading *reading, const char *key);

/* Notes where the front matter breaks the specification. */
void skill_rules_check(const struct skill_reading *reading);
