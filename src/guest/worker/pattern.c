#include "pattern.h"

#include "hutch/base/memory.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The "," or "}" that ends the choice which starts at `at`, or NULL. */
static const char *end_of_choice(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (!depth && (*at == ',' || *at == '}'))
            return at;
        else if (*at == '{')
            depth++;
        else if (*at == '}')
            depth--;
    }
    return NULL;
}

/* As in a shell, braces are plain characters unless they are closed and hold a comma. */
static const char *find_group(const char *glob, const char **close)
{
    for (const char *at = glob; *at; at += *at == '\\' && at[1] ? 2 : 1) {
        const char *end = *at == '{' ? end_of_choice(at + 1) : NULL;
        if (!end || *end != ',')
            continue;
        while (end && *end == ',')
            end = end_of_choice(end + 1);
        *close = end;
        if (end)
            return at;
    }
    return NULL;
}

/* Copies the next name, and passes over "." and spare slashes. */
static bool take_name(const char **path, char name[PATH_MAX])
{
    do {
        *path += strspn(*path, "/");
        size_t length = strcspn(*path, "/");
        (void)snprintf(name, PATH_MAX, "%.*s", (int)length, *path);
        *path += length;
    } while (strcmp(name, ".") == 0);
    return *name;
}

static int add_choice(const char *glob, struct pattern *pattern, struct error *err)
{
    char name[PATH_MAX];
    size_t parts = 0;
    for (const char *rest = glob; take_name(&rest, name);)
        parts++;
    if (parts > PATTERN_MAX_PARTS)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a glob has at most %d parts",
                            PATTERN_MAX_PARTS);
    if (pattern->count == PATTERN_MAX_CHOICES)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "a glob's braces give at most %d choices",
                            PATTERN_MAX_CHOICES);
    pattern->choices[pattern->count++] = memory_strdup(glob);
    return 0;
}

int pattern_parse(const char *glob, struct pattern *pattern, struct error *err)
{
    const char *close = NULL;
    const char *open = find_group(glob, &close);
    if (!open)
        return add_choice(glob, pattern, err);
    int rc = 0;
    for (const char *start = open + 1; rc == 0 && start <= close;) {
        const char *end = end_of_choice(start);
        auto_free char *chosen = memory_format("%.*s%.*s%s", (int)(open - glob), glob,
                                               (int)(end - start), start, close + 1);
        rc = pattern_parse(chosen, pattern, err);
        start = end + 1;
    }
    return rc;
}

int pattern_parse_filter(const char *glob, struct pattern *pattern, struct error *err)
{
    auto_free char *whole = memory_format("%s%s", strchr(glob, '/') ? "" : "**/", glob);
    return pattern_parse(whole, pattern, err);
}

void pattern_free(struct pattern *pattern)
{
    while (pattern->count)
        free(pattern->choices[--pattern->count]);
}

/* Bit N of `states` says that the first N parts can have matched the names so far. Following all
 * of them at once keeps many "**" from taking exponential time. `name` is NULL at the start. */
static uint64_t next_states(const char *choice, uint64_t states, const char *name, uint64_t *last)
{
    char part[PATH_MAX];
    uint64_t next = name ? 0 : 1;
    uint64_t bit = 1;
    for (; take_name(&choice, part); bit <<= 1) {
        if (strcmp(part, "**") == 0) {
            next |= states & bit;
            next |= (next & bit) << 1;
        } else if ((states & bit) && (strcmp(part, name) == 0 || fnmatch(part, name, 0) == 0)) {
            next |= bit << 1;
        }
    }
    *last = bit;
    return next;
}

unsigned pattern_match_choice(const char *choice, const char *relative)
{
    char name[PATH_MAX];
    uint64_t last = 0;
    uint64_t states = next_states(choice, 0, NULL, &last);
    while (states && take_name(&relative, name))
        states = next_states(choice, states, name, &last);
    return (states & last ? PATTERN_MATCHES : 0) | (states & ~last ? PATTERN_GOES_ON : 0);
}

unsigned pattern_match(const struct pattern *pattern, const char *relative)
{
    unsigned outcome = 0;
    for (size_t i = 0; i < pattern->count; i++)
        outcome |= pattern_match_choice(pattern->choices[i], relative);
    return outcome;
}

size_t pattern_fixed_length(const char *choice)
{
    const char *slash = memrchr(choice, '/', strcspn(choice, "*?[\\"));
    return slash ? (size_t)(slash - choice) + 1 : 0;
}
