#include "hutch/data/spelling.h"

#include "hutch/base/number.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_LETTERS = 48, MIN_PART_LETTERS = 3, SCALE = 1000 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the
 * other. */
static size_t count_edits(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned char edits[MAX_LETTERS + 1][MAX_LETTERS + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            uint64_t best = i + j;
            if (i && j)
                best = number_min(number_min(edits[i - 1][j], edits[i][j - 1]) + 1,
                                  edits[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = number_min(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[a_size][b_size];
}

size_t spelling_distance(const char *given, const char *known)
{
    size_t given_size = strnlen(given, MAX_LETTERS);
    size_t known_size = strnlen(known, MAX_LETTERS);
    size_t distance = count_edits(given, given_size, known, known_size) * SCALE /
                      number_max(number_max(given_size, known_size), 1);
    /* "timeout" is nearer to "idle_timeout_s", and "environment" to "env", than edits suggest. */
    bool part = number_min(given_size, known_size) >= MIN_PART_LETTERS &&
                (memmem(known, known_size, given, given_size) ||
                 memmem(given, given_size, known, known_size));
    return part ? distance / 3 : distance;
}
