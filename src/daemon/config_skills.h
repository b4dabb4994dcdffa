/* The skills in directories. The root child reads them, and hands their files to the loop. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/data/fields.h"

extern const struct field config_skill_fields[];

/* Appends the series that skill_open() takes. `path` is the configuration's own. What cannot be
 * read is left out, and named among the configuration's warnings. */
void config_skills_read(json_t *config, const char *path, struct buffer *series);
