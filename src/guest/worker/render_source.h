/* A file to render, and what kind it is. */
#pragma once

#include "hutch/base/error.h"

#include <sys/stat.h>

enum source_kind {
    SOURCE_PNG,
    SOURCE_JPEG,
    SOURCE_PDF,
    SOURCE_WEB,
    SOURCE_OFFICE, /* Whatever else LibreOffice lays out on pages, other pictures too. */
    SOURCE_SPREADSHEET,
};

struct source {
    const char *path;
    int fd;
    struct stat status;
    enum source_kind kind;
    const char *extension;
};

/* Fills in the last two, or refuses a file that is not what its name says. */
int source_identify(struct source *source, struct error *err);

/* "cannot render PATH: it is damaged (DETAIL)" */
int source_refuse_damaged(const struct source *source, const char *detail, struct error *err);
int source_refuse_locked(const struct source *source, struct error *err);
