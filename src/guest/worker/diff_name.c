#include "diff_name.h"

#include "hutch/base/buffer.h"
#include "hutch/base/memory.h"

#include <limits.h>
#include <string.h>

/* Reads what follows a backslash. Gives NUL for a bad escape. */
static char unescape(const char **at)
{
    static const char letters[] = "abfnrtv\\\"";
    const char *text = *at;
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (letter) {
        *at += 1;
        return "\a\b\f\n\r\t\v\\\""[letter - letters];
    }
    if (strnlen(text, 3) < 3 || text[0] > '3')
        return '\0';
    const char digits[] = {text[0], text[1], text[2], '\0'};
    *at += 3;
    return (char)(strspn(digits, "01234567") == 3 ? strtoul(digits, NULL, 8) : 0);
}

char *diff_name_read(const char *text)
{
    auto_buffer struct buffer name = {0};
    if (*text != '"') {
        buffer_append(&name, text, strcspn(text, "\t"));
    } else {
        for (text++; *text != '"';) {
            char byte = *text++;
            if (byte == '\\')
                byte = unescape(&text);
            if (!byte)
                return NULL;
            buffer_append(&name, &byte, 1);
        }
    }
    return name.size ? memory_strdup(name.data) : NULL;
}

static char *tail_of(char *name)
{
    char *slash = name ? strchr(name, '/') : NULL;
    return slash && slash != name && slash[1] ? slash + 1 : NULL;
}

void diff_name_strip(char *from, char *to)
{
    char *from_tail = tail_of(from);
    char *to_tail = tail_of(to);
    bool is_usual = (!from || strncmp(from, "a/", 2) == 0) && (!to || strncmp(to, "b/", 2) == 0);
    bool is_pair = from_tail && to_tail && strcmp(from_tail, to_tail) == 0 && strcmp(from, to) != 0;
    if (from_tail && (is_usual || is_pair))
        memmove(from, from_tail, strlen(from_tail) + 1);
    if (to_tail && (is_usual || is_pair))
        memmove(to, to_tail, strlen(to_tail) + 1);
}

/* Git does not quote a name for its spaces, so any of them may be the one between the two. */
char *diff_name_of_git_line(const char *names)
{
    /* Two paths, with four characters for each byte. */
    if (strlen(names) > 8 * PATH_MAX)
        return NULL;
    for (const char *space = strchr(names, ' '); space; space = strchr(space + 1, ' ')) {
        auto_free char *first = memory_format("%.*s", (int)(space - names), names);
        auto_free char *from = diff_name_read(first);
        auto_free char *to = diff_name_read(space + 1);
        diff_name_strip(from, to);
        if (from && to && strcmp(from, to) == 0)
            return take_ptr(&from);
    }
    return NULL;
}
