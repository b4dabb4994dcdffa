#include "reading.h"

#include "hutch/base/memory.h"
#include "hutch/data/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Findings are kept in memory with each version. */
enum { MAX_FINDINGS = 20, MAX_FINDING_BYTES = 400 };

void skill_note(const struct skill_reading *reading, json_t *findings, size_t line,
                const char *format, ...)
{
    char cause[MAX_FINDING_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    size_t count = json_array_size(findings);
    auto_free char *text = memory_format("%s:%zu: %s", reading->source->file_name, line + 1,
                                         count < MAX_FINDINGS ? cause : "and more faults follow");
    if (count <= MAX_FINDINGS)
        (void)json_array_append_new(findings, text_string(text));
}

const char *skill_next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return at + (*at == '\n');
}

size_t skill_line_of(const char *text, const char *at)
{
    size_t line = 0;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}
