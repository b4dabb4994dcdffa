#include "document.h"

#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "hutch/data/text.h"
#include "names.h"
#include "reading.h"

#include <ctype.h>
#include <string.h>

#define FENCE "---"
#define SPACE " \t\n"

static bool ends_blank(const char *at)
{
    at += strspn(at, " \t");
    return !*at || *at == '\n';
}

static bool is_fence(const char *line)
{
    return strncmp(line, FENCE, strlen(FENCE)) == 0 && ends_blank(line + strlen(FENCE));
}

static const char *skip_blank_lines(const char *line)
{
    while (*line && ends_blank(line))
        line = skill_next_line(line);
    return line;
}

/* Such a file would load with its keys for a description. */
static int check_unfenced(const struct skill_reading *reading, const char *first, size_t line)
{
    const char *start = first + strspn(first, " \t");
    if (strncmp(start, FENCE, strlen(FENCE)) == 0 && strstr(start, "description:"))
        return error_hint(
            reading->err, skill_refuse(reading, line, "the opening --- must be alone on its line"),
            "curl's -d takes the line ends out of a file, and its -T and --data-binary do not.");
    if (strncmp(start, "```", 3) == 0 && is_fence(skill_next_line(start)))
        return skill_refuse(reading, line, "a Markdown fence encloses the file; take it out");
    skill_note_error(reading, line,
                     "there is no front matter: \"name\" and \"description\" between lines of ---");
    return 0;
}

static int read_front_matter(struct skill_reading *reading, const char **body)
{
    const char *text = buffer_text(&reading->text);
    const char *opening = skip_blank_lines(text);
    size_t line = skill_line_of(text, opening);
    *body = opening;
    if (!is_fence(opening)) {
        reading->document->front_matter = json_object();
        return check_unfenced(reading, opening, line);
    }
    if (line)
        skill_note_error(reading, 0, "blank lines come before the front matter");
    const char *start = skill_next_line(opening);
    const char *closing = start;
    while (*closing && !is_fence(closing))
        closing = skill_next_line(closing);
    if (!*closing)
        return skill_refuse(reading, line, "no line of --- ends the front matter that starts here");
    if (closing - text > SKILL_MAX_FRONT_MATTER_BYTES)
        return skill_refuse(reading, line, "the front matter is over %d KiB",
                            SKILL_MAX_FRONT_MATTER_BYTES / 1024);
    for (size_t i = 0; i <= line; i++)
        buffer_append_text(&reading->yaml, "\n");
    buffer_append(&reading->yaml, start, (size_t)(closing - start));
    *body = skip_blank_lines(skill_next_line(closing));
    int rc = skill_front_matter_load(reading);
    if (rc == 0)
        skill_rules_check(reading);
    return rc;
}

static bool is_underline(const char *line)
{
    return (*line == '=' || *line == '-') && ends_blank(line + strspn(line, "=-"));
}

static bool is_heading(const char *line)
{
    return *line == '#' || is_underline(line) || is_underline(skill_next_line(line));
}

/* With nothing but headings, the first of those has to do. */
static void take_first_paragraph(const char *body, struct buffer *out)
{
    const char *line = body;
    while (*line && (ends_blank(line) || is_heading(line)))
        line = skill_next_line(line);
    if (!*line)
        line = body + strspn(body, "# ");
    do {
        line += strspn(line, " \t");
        buffer_printf(out, "%.*s ", (int)strcspn(line, "\n"), line);
        line = skill_next_line(line);
    } while (!ends_blank(line) && *line != '#' && !is_underline(line));
    if (out->size <= SKILL_MAX_DESCRIPTION_BYTES)
        return;
    buffer_truncate(out, SKILL_MAX_DESCRIPTION_BYTES);
    buffer_truncate(out, out->size - utf8_unfinished_tail(out->data, out->size));
}

/* YAML's escapes can make any control character, and XML has no way to write most. */
static json_t *tidy(const char *data, size_t size)
{
    auto_buffer struct buffer text = {0};
    for (size_t i = 0; i < size; i++) {
        bool is_odd = iscntrl((unsigned char)data[i]) && data[i] != '\n' && data[i] != '\t';
        buffer_append(&text, is_odd ? " " : data + i, 1);
    }
    while (text.size && strchr(SPACE, text.data[text.size - 1]))
        buffer_truncate(&text, text.size - 1);
    return text.size ? text_string(text.data + strspn(text.data, SPACE)) : NULL;
}

static int find_description(struct skill_reading *reading, const char *body)
{
    struct skill_document *document = reading->document;
    const json_t *given = json_object_get(document->front_matter, "description");
    size_t line = skill_front_matter_line(reading, "description");
    if (json_string_length(given) > SKILL_MAX_DESCRIPTION_BYTES)
        return skill_refuse(reading, line, "the description is over %d KiB",
                            SKILL_MAX_DESCRIPTION_BYTES / 1024);
    document->description = tidy(json_string_value(given), json_string_length(given));
    if (document->description)
        return 0;
    auto_buffer struct buffer paragraph = {0};
    take_first_paragraph(body, &paragraph);
    document->description = tidy(paragraph.data, paragraph.size);
    return document->description
               ? 0
               : skill_refuse(reading, line,
                              "there is no description, and no text to take one from");
}

static int read_text(struct skill_reading *reading)
{
    const struct skill_source *source = reading->source;
    struct skill_document *document = reading->document;
    const char *body = NULL;
    if (strcmp(source->file_name, SKILL_MAIN_FILE) != 0)
        skill_note_warning(reading, 0, "the file should be named " SKILL_MAIN_FILE);
    int rc = skill_decode(reading);
    if (rc < 0 || (rc = read_front_matter(reading, &body)) < 0)
        return rc;
    document->body = text_string(body);
    document->name = skill_name_choose(
        json_string_value(json_object_get(document->front_matter, "name")), source->directory);
    return find_description(reading, body);
}

int skill_document_read(const struct skill_source *source, struct skill_document *document,
                        struct error *err)
{
    if (source->size > SKILL_MAX_DOCUMENT_BYTES)
        return error_refuse(err, ERROR_TOO_LARGE, "%s is over %zu MiB", source->file_name,
                            SKILL_MAX_DOCUMENT_BYTES / MIB);
    document->findings = (struct skill_findings){json_array(), json_array()};
    struct skill_reading reading = {source, document, .err = err};
    int rc = read_text(&reading);
    buffer_free(&reading.text);
    buffer_free(&reading.yaml);
    return rc;
}

void skill_document_free(struct skill_document *document)
{
    free(document->name);
    json_decref(document->description);
    json_decref(document->front_matter);
    json_decref(document->body);
    json_decref(document->findings.errors);
    json_decref(document->findings.warnings);
    *document = (struct skill_document){0};
}
