/* What all who gather a skill's files agree on: the command line, the worker and the daemon. */
#pragma once

#include "hutch/base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define SKILL_MAIN_FILE "SKILL.md"

enum {
    SKILL_MAX_FILES = 1000,
    SKILL_MAX_MIB = 16,
    SKILL_MAX_BYTES = SKILL_MAX_MIB * 1024 * 1024,
    SKILL_MAX_PATH_BYTES = 255,
    SKILL_MAX_DEPTH = 16,
    /* Room for the files, and for what an archive or a listing adds to each. */
    SKILL_MAX_UPLOAD_MIB = SKILL_MAX_MIB + 4,
    SKILL_MAX_UPLOAD_BYTES = SKILL_MAX_UPLOAD_MIB * 1024 * 1024,
};

/* A listing is a series of (string path, u32 skill_entry, bytes), as in hutch/wire/worker.h. A
 * link's bytes are its target: from its own directory, or for a hard link from the top. */
enum skill_entry { SKILL_PLAIN, SKILL_EXECUTABLE, SKILL_SYMLINK, SKILL_HARD_LINK };

/* Whether any part of the path is something that tools leave about, and so no part of a skill. */
bool skill_files_is_litter(const char *path);

struct skill_tally {
    size_t count;
    size_t size_bytes;
};

/* Counts one more file, or refuses it for passing a limit. */
int skill_files_count(struct skill_tally *tally, size_t size_bytes, struct error *err);

/* For what is no file, directory or link. Returns a negative number. */
int skill_files_refuse_special(const char *path, struct error *err);
