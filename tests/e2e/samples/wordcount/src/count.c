#include "count.h"

#include <ctype.h>

long count_words(FILE *file)
{
    long words = 0;
    for (int last = ' ', next = getc(file); next != EOF; last = next, next = getc(file))
        words += isspace(last) && !isspace(next);
    return words;
}
