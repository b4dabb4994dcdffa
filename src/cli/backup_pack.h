/* Writing a backup to a descriptor, which need not seek. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

/* Starts as all zeroes. */
struct pack {
    struct archive *archive;
    json_t *files;  /* The manifest's. */
    json_t *inodes; /* The name under which each snapshot and origin was first written. */
    char *space;
    int out_fd; /* Borrowed. */
};

int pack_begin(struct pack *pack, int out_fd, struct error *err);

/* The file must not change meanwhile. */
int pack_file(struct pack *pack, const char *name, int fd, struct error *err);
int pack_bytes(struct pack *pack, const char *name, const void *data, size_t size,
               struct error *err);

/* Writes the manifest, without which no restore takes the backup. */
int pack_finish(struct pack *pack, struct error *err);

void pack_free(struct pack *pack);

#define auto_pack __attribute__((cleanup(pack_free)))
