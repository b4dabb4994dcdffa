/* What a skill can be called here. That is more than the specification allows, and still safe as
 * a file's name, in a URL and in a shell. */
#pragma once

#include "hutch/core/skill_package.h"

int skill_name_check(const char *name, struct error *err);

/* The first that can be used as it is, or else can be made usable; or NULL. Either may be NULL. */
char *skill_name_choose(const char *own, const char *directory);

struct skill_reference {
    char name[SKILL_MAX_NAME_BYTES + 1];
    const char *digest; /* In the text. NULL for the newest version. */
};

int skill_reference_parse(const char *text, struct skill_reference *reference, struct error *err);
