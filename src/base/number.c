#include "hutch/base/number.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int number_parse(const char *text, uint64_t *value)
{
    uint64_t parsed = 0;
    bool overflowed = false;
    do {
        if (*text < '0' || *text > '9')
            return -EINVAL;
        overflowed |= __builtin_mul_overflow(parsed, 10, &parsed) ||
                      __builtin_add_overflow(parsed, *text - '0', &parsed);
    } while (*++text);
    if (overflowed)
        return -ERANGE;
    *value = parsed;
    return 0;
}

int number_find(const char *text, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *line = text; *line; line += *line == '\n') {
        if (strncmp(line, key, length) == 0 && (line[length] == ' ' || line[length] == '\t')) {
            *value = strtoull(line + length, NULL, 10);
            return 0;
        }
        line = strchrnul(line, '\n');
    }
    return -ENOENT;
}
