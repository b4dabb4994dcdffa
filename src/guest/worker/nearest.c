/* Two lines are alike by the pairs of neighbouring bytes that they share, blanks aside. A place is
 * as good as the sum over the first lines of the wanted text, which one pass can find. */
#include "nearest.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <ctype.h>
#include <string.h>

enum { MAX_PROBES = 16, LINES_BEFORE = 2, SHOWN_LINES = 7, SHOWN_LINE_BYTES = 160 };

struct probes {
    uint16_t holders[UINT16_MAX + 1]; /* For each pair, a bit for each probe that has it. */
    size_t sizes[MAX_PROBES];
    size_t count;
};

static const char *next_line(const char *text)
{
    const char *end = strchrnul(text, '\n');
    return *end ? end + 1 : end;
}

/* Moves on to the line's next pair, if it has one. */
static bool next_pair(const char **at, uint16_t *pair)
{
    while (isblank((unsigned char)**at))
        (*at)++;
    if (!**at || **at == '\n')
        return false;
    *pair = (uint16_t)(*pair << 8 | tolower((unsigned char)*(*at)++));
    return true;
}

static void add_probe(struct probes *probes, const char *line)
{
    for (uint16_t pair = 0; next_pair(&line, &pair); probes->sizes[probes->count]++)
        probes->holders[pair] |= 1U << probes->count;
    probes->count++;
}

/* sums[i] is the worth of the place at which this line stands for probe i. */
static void score_line(const struct probes *probes, const char *line, double *sums)
{
    size_t shared[MAX_PROBES] = {0};
    size_t size = 0;
    for (uint16_t pair = 0; next_pair(&line, &pair); size++)
        for (unsigned bits = probes->holders[pair]; bits; bits &= bits - 1)
            shared[__builtin_ctz(bits)]++;
    for (size_t i = probes->count; i--;)
        sums[i] = (i ? sums[i - 1] : 0) + (double)number_min(shared[i], probes->sizes[i]) /
                                              (double)(size + probes->sizes[i] + 1);
}

/* The line at which the wanted text would best start, or SIZE_MAX. */
static size_t find_place(const char *text, const char *wanted)
{
    auto_free struct probes *probes = memory_alloc(sizeof(*probes));
    for (; *wanted && probes->count < MAX_PROBES; wanted = next_line(wanted))
        add_probe(probes, wanted);
    double sums[MAX_PROBES] = {0};
    double best = 0;
    size_t place = SIZE_MAX;
    for (size_t line = 0; *text; text = next_line(text), line++) {
        score_line(probes, text, sums);
        for (size_t i = 0; i < probes->count; i++) {
            if (sums[i] > best) {
                best = sums[i];
                place = line - number_min(i, line);
            }
        }
    }
    return place;
}

static const char *skip_lines(const char *text, size_t count)
{
    while (count--)
        text = next_line(text);
    return text;
}

static size_t count_equal_lines(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; *text && *text == *wanted; text++, wanted++)
        count += *text == '\n';
    return count;
}

int nearest_refuse(const struct document *document, const char *wanted, const char *what,
                   struct error *err)
{
    const char *text = buffer_text(&document->text);
    size_t line = find_place(text, wanted);
    if (line == SIZE_MAX)
        return error_hint(err,
                          error_refuse(err, ERROR_NO_MATCH, "%s, and no line is like it", what),
                          "View the file: it may have changed.");
    /* In a long text, the first line that differs is the one worth seeing. */
    line += count_equal_lines(skip_lines(text, line), wanted);
    line -= number_min(line, LINES_BEFORE);
    auto_buffer struct buffer shown = {0};
    const char *at = skip_lines(text, line);
    for (size_t i = 0; *at && i < SHOWN_LINES; i++, at = next_line(at))
        (void)document_show_line(document, (size_t)(at - text), line + i, SHOWN_LINE_BYTES, &shown);
    int rc = error_refuse(err, ERROR_NO_MATCH, "%s. The nearest lines are:\n%s", what,
                          buffer_text(&shown));
    return error_hint(err, rc, "Copy the text exactly, with its blanks and without line numbers.");
}
