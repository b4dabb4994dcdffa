#include "hutch/base/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int number_parse(const char *text, uint64_t *value)
{
    if (!*text || text[strspn(text, "0123456789")])
        return -EINVAL;
    errno = 0;
    uint64_t parsed = strtoull(text, NULL, 10);
    if (errno)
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
