/* What is sent for a skill: a file as it is, or a directory as a tar. The daemon judges either. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

/* "-" is standard input. */
int skill_archive_read(const char *path, struct buffer *bytes, struct error *err);

/* What the path suggests for a skill that names itself nowhere. */
char *skill_archive_suggest_name(const char *path);
