/* A SKILL.md as people write and save it: YAML front matter, then Markdown. */
#pragma once

#include "hutch/core/skill_package.h"

enum { SKILL_MAX_FRONT_MATTER_BYTES = 32 * 1024, SKILL_MAX_DESCRIPTION_BYTES = 16 * 1024 };

struct skill_source {
    const char *file_name;
    const char *data;
    size_t size;
    const char *directory; /* Its name, or NULL if that is not known. */
};

/* An error begins with "FILE_NAME:LINE: ". The document must be freed even after one. */
int skill_document_read(const struct skill_source *source, struct skill_document *document,
                        struct error *err);
void skill_document_free(struct skill_document *document);

#define auto_skill_document __attribute__((cleanup(skill_document_free)))
