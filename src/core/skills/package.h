/* What the rest of this module needs of a package besides hutch/core/skill_package.h. */
#pragma once

#include "hutch/core/skill_package.h"

/* Writes "sha256:HEX". */
void skill_digest_write(char text[SKILL_DIGEST_SIZE], const void *data, size_t size);

/* What the API says of it, under that name. */
json_t *skill_package_describe(const struct skill_package *package, const char *name);
