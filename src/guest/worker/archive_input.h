/* The archive that arrives on standard input: tells its format and gives its entries. Anything
 * short of a whole, sound archive is a failure. */
#pragma once

#include "hutch/base/error.h"

#include <archive.h>
#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

/* Starts as {.spool_fd = -1}. */
struct archive_input {
    struct archive *archive;
    gzFile stream;
    int spool_fd;            /* A zip's copy. */
    uint64_t max_bytes;      /* If set, a lower limit on size_bytes than the usual one. */
    int held_bytes;          /* Read to tell the format, and not yet given to libarchive. */
    uint64_t size_bytes;     /* So far, after gunzipping. */
    uint64_t unpadded_bytes; /* Up to the last byte that is not zero. */
    bool failed;             /* The stream did, and `failure` says more than libarchive would. */
    struct error failure;
};

/* A zip is copied to a nameless file in `directory`, since its index is at its end. */
int archive_input_open(struct archive_input *input, const char *directory, struct error *err);

/* Returns 1 with an entry that has a name, or 0 once all of the input is read. */
int archive_input_next(struct archive_input *input, struct archive_entry **entry,
                       struct error *err);

/* Describes the failure of a call on `archive`. */
int archive_input_explain(const struct archive_input *input, struct error *err);

/* The failure for more than WORKER_MAX_ARCHIVE_GIB. */
int archive_input_refuse_size(struct error *err);
/* The same for a lower limit. */
int archive_input_refuse_past(uint64_t max_bytes, struct error *err);

void archive_input_close(struct archive_input *input);

#define auto_archive_input __attribute__((cleanup(archive_input_close)))
