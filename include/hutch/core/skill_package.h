/* A skill, read from a listing of its files that is not trusted. Reading is lenient: what breaks
 * the Agent Skills specification but can be understood is only noted. Safe in any process, and on
 * the thread pool. */
#pragma once

#include "hutch/base/skill_files.h"
#include "hutch/wire/message.h"

#include <jansson.h>

#define SKILL_DIGEST_PREFIX "sha256:"

enum {
    SKILL_MAX_NAME_BYTES = 64,
    SKILL_DIGEST_SIZE = sizeof(SKILL_DIGEST_PREFIX) + 64,
    SKILL_MAX_DOCUMENT_BYTES = 1024 * 1024,
};

/* Arrays of strings, each of which names a file, and a line if it can. */
struct skill_findings {
    json_t *errors; /* What breaks the specification. */
    json_t *warnings;
};

/* What a SKILL.md says. */
struct skill_document {
    char *name; /* A usable one: its own or else its directory's. NULL if neither gives one. */
    json_t *description;
    json_t *front_matter;
    json_t *body;
    bool is_mended; /* A plain reader of UTF-8 and YAML would not get this front matter. */
    struct skill_findings findings;
};

struct skill_file {
    char *path;
    enum skill_entry kind;
    const char *data; /* In the listing. */
    size_t size;
};

struct skill_package {
    struct skill_file *files; /* In the order of their paths. Links have become copies. */
    size_t count;
    size_t size_bytes;
    char *folder;     /* The one that enclosed the files, or NULL. */
    json_t *manifest; /* [{path, size_bytes, executable, digest}] */
    char digest[SKILL_DIGEST_SIZE];
    struct skill_document document;
};

/* Appends one entry to a listing. */
void skill_listing_add(struct buffer *listing, const char *path, enum skill_entry kind,
                       const char *data, size_t size);

/* The listing must outlast the package, which must be freed even after a failure. `directory` is
 * the name that the skill should have; with NULL that is its enclosing folder's, if it has one. */
int skill_package_read(const char *listing, size_t size, const char *directory,
                       struct skill_package *package, struct error *err);
void skill_package_free(struct skill_package *package);

#define auto_skill_package __attribute__((cleanup(skill_package_free)))
