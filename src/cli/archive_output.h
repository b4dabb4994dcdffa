/* Where an archive goes: standard output, or a file of mode 0600 that appears whole and synced or
 * not at all. */
#pragma once

#include "landing.h"

/* Starts as ARCHIVE_OUTPUT_NONE. */
struct archive_output {
    int fd; /* To write to. */
    const char *path;
    int dir_fd;
    int unnamed_fd;
    char whole_name[ID_SIZE]; /* The finished file's, until it takes its own. */
    struct landing landing;   /* For a filesystem that has no unnamed files. */
};

#define ARCHIVE_OUTPUT_NONE                                                                        \
    {                                                                                              \
        .fd = -1, .dir_fd = -1, .unnamed_fd = -1, .landing.fd = -1                                 \
    }

int archive_output_open(struct archive_output *output, const char *path, struct error *err);
int archive_output_finish(struct archive_output *output, struct error *err);
void archive_output_close(struct archive_output *output);

#define auto_archive_output __attribute__((cleanup(archive_output_close)))
