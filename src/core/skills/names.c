#include "names.h"

#include "../sessions/spec.h"
#include "hutch/base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *find_fault(const char *name)
{
    return !*name || strlen(name) > SKILL_MAX_NAME_BYTES ? "must have 1 to 64 characters"
                                                         : spec_name_rule(name);
}

int skill_name_check(const char *name, struct error *err)
{
    const char *fault = find_fault(name);
    return fault ? error_refuse(err, ERROR_INVALID_ARGUMENT, "the skill's name \"%.200s\" %s", name,
                                fault)
                 : 0;
}

/* "PDF Tools (v2)" becomes "pdf-tools-v2". */
static char *simplify(const char *text)
{
    char name[SKILL_MAX_NAME_BYTES + 1] = "";
    size_t length = 0;
    for (; text && *text && length < SKILL_MAX_NAME_BYTES; text++) {
        if (isalnum((unsigned char)*text))
            name[length++] = (char)tolower((unsigned char)*text);
        else if (length && name[length - 1] != '-')
            name[length++] = '-';
    }
    if (length && name[length - 1] == '-')
        name[--length] = '\0';
    return length ? memory_strdup(name) : NULL;
}

char *skill_name_choose(const char *own, const char *directory)
{
    if (own && !find_fault(own))
        return memory_strdup(own);
    if (directory && !find_fault(directory))
        return memory_strdup(directory);
    char *name = simplify(own);
    return name ? name : simplify(directory);
}

static bool is_digest(const char *text)
{
    size_t start = strlen(SKILL_DIGEST_PREFIX);
    return strlen(text) == SKILL_DIGEST_SIZE - 1 &&
           strncmp(text, SKILL_DIGEST_PREFIX, start) == 0 &&
           !text[start + strspn(text + start, "0123456789abcdef")];
}

int skill_reference_parse(const char *text, struct skill_reference *reference, struct error *err)
{
    const char *at = strchrnul(text, '@');
    auto_free char *name = memory_format("%.*s", (int)(at - text), text);
    int rc = skill_name_check(name, err);
    if (rc < 0)
        return rc;
    if (*at && !is_digest(at + 1))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "a version of the skill \"%s\" is written %s@" SKILL_DIGEST_PREFIX
                            " and 64 lower-case hex digits",
                            name, name);
    (void)snprintf(reference->name, sizeof(reference->name), "%s", name);
    reference->digest = *at ? at + 1 : NULL;
    return 0;
}
