#include "hutch/data/yaml_parse.h"

#include <stdarg.h>
#include <stdbool.h>

#define auto_parser __attribute__((cleanup(yaml_parser_delete)))
#define auto_event __attribute__((cleanup(yaml_event_delete)))

struct file {
    const char *name;
    const unsigned char *data;
    size_t size;
};

int yaml_refuse(struct error *err, const char *file_name, size_t line, const char *format, ...)
{
    char cause[sizeof(err->message)];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "%s:%zu: %s", file_name, line + 1, cause);
}

static unsigned unit_at(const struct file *file, yaml_encoding_t encoding, size_t at)
{
    if (encoding == YAML_UTF8_ENCODING)
        return at < file->size ? file->data[at] : 0;
    if (at + 1 >= file->size)
        return 0;
    bool little = encoding == YAML_UTF16LE_ENCODING;
    return (unsigned)file->data[at + little] << 8 | file->data[at + !little];
}

/* libyaml decodes ahead of what it parses, so it knows only the offset of a bad character. */
static size_t line_at(const struct file *file, yaml_encoding_t encoding, size_t offset)
{
    size_t step = encoding == YAML_UTF8_ENCODING ? 1 : 2;
    size_t line = 0;
    for (size_t at = 0; at < offset; at += step) {
        unsigned unit = unit_at(file, encoding, at);
        line += unit == '\n' || (unit == '\r' && unit_at(file, encoding, at + step) != '\n');
    }
    return line;
}

static int refuse_bytes(const struct file *file, const yaml_parser_t *parser, struct error *err)
{
    bool utf8 = parser->encoding == YAML_UTF8_ENCODING;
    bool control = strstr(parser->problem, "control");
    size_t line = line_at(file, parser->encoding, parser->problem_offset);
    if (control && parser->problem_value == 0)
        return yaml_refuse(err, file->name, line,
                           "a NUL character; if the file is UTF-32, or UTF-16 with no byte-order "
                           "mark, save it as UTF-8");
    if (control)
        return yaml_refuse(err, file->name, line, "the control character U+%04X is not allowed",
                           (unsigned)parser->problem_value);
    return yaml_refuse(err, file->name, line, "the text is not valid %s; save the file as UTF-8",
                       utf8 ? "UTF-8 (it may be Latin-1 or Windows-1252)" : "UTF-16");
}

/* One after a colon makes the key run on, which is noticed on that line or a later one. */
static bool find_no_break_space(const struct file *file, size_t last_line, size_t *line)
{
    const unsigned char *found = memmem(file->data, file->size, ":\xc2\xa0", 3);
    *line = found ? line_at(file, YAML_UTF8_ENCODING, (size_t)(found - file->data)) : 0;
    return found && *line <= last_line;
}

static int refuse_syntax(const struct file *file, const yaml_parser_t *parser, struct error *err)
{
    if (parser->error == YAML_MEMORY_ERROR)
        abort();
    if (parser->error == YAML_READER_ERROR)
        return refuse_bytes(file, parser, err);
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return yaml_refuse(err, file->name, line, "a tab is used to indent; YAML needs spaces");
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '`')
        return yaml_refuse(err, file->name, line,
                           "a backtick starts this; take out a Markdown fence, or quote the value");
    size_t earlier_line = 0;
    if (find_no_break_space(file, line, &earlier_line))
        return yaml_refuse(err, file->name, earlier_line,
                           "a no-break space (U+00A0) follows a colon; YAML needs a plain space");
    if (!parser->context)
        return yaml_refuse(err, file->name, line, "%s", parser->problem);
    /* A missing colon or quote is noticed only further on, so the fault is where the token began.
     */
    if (parser->error == YAML_SCANNER_ERROR)
        return yaml_refuse(err, file->name, parser->context_mark.line, "%s %s", parser->problem,
                           parser->context);
    return yaml_refuse(err, file->name, line, "%s (%s at line %zu)", parser->problem,
                       parser->context, parser->context_mark.line + 1);
}

static void open_parser(yaml_parser_t *parser, const struct file *file)
{
    if (!yaml_parser_initialize(parser))
        abort();
    yaml_parser_set_input_string(parser, file->data, file->size);
}

static const yaml_char_t *tag_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return event->data.scalar.tag;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return event->data.sequence_start.tag;
    return event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.tag : NULL;
}

/* libyaml's loader has no bound on depth, stops after the first document and does not tell a
 * written tag from an implied one, so those are checked beforehand. */
static int survey(const struct file *file, struct error *err)
{
    auto_parser yaml_parser_t parser = {0};
    open_parser(&parser, file);
    for (int depth = 0, documents = 0;;) {
        auto_event yaml_event_t event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(file, &parser, err);
        size_t line = event.start_mark.line;
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        documents += event.type == YAML_DOCUMENT_START_EVENT;
        if (depth > YAML_MAX_DEPTH)
            return yaml_refuse(err, file->name, line, "nested more than %d levels deep",
                               YAML_MAX_DEPTH);
        if (documents > 1)
            return yaml_refuse(err, file->name, line,
                               "a second document starts here; the file must hold only one");
        if (tag_of(&event))
            return yaml_refuse(err, file->name, line,
                               "tags are not supported; quote a value that starts with \"!\"");
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
    }
}

int yaml_parse(const char *file_name, const char *data, size_t size, yaml_document_t *document,
               struct error *err)
{
    const struct file file = {file_name, (const unsigned char *)(size ? data : ""), size};
    int rc = survey(&file, err);
    if (rc < 0)
        return rc;
    auto_parser yaml_parser_t parser = {0};
    open_parser(&parser, &file);
    return yaml_parser_load(&parser, document) ? 0 : refuse_syntax(&file, &parser, err);
}
