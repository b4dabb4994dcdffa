/* Lays the entries of one layer after another over the working directory, by the rules of the OCI
 * image specification. */
#pragma once

#include "image_budget.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>

struct image_tree {
    struct image_budget *budget;
    bool has_lower; /* An earlier layer is there, for whiteouts to act on. */
    void *upper;    /* The paths that this layer has written, and their parents. */
    void *skipped;  /* The paths of the devices and sockets that were left out. */
    /* The directory that entries are going into, whose time is put back afterwards. */
    char *parent_name;
    char *parent;
    struct timespec parent_time;
    uint64_t skipped_count;
    uint64_t disowned_count; /* Entries with an id that no session has. */
};

/* The entry's content is read from `tar`. */
int image_tree_add(struct image_tree *tree, struct archive *tar, struct archive_entry *entry,
                   struct error *err);
void image_tree_end_layer(struct image_tree *tree);
void image_tree_free(struct image_tree *tree);

/* What the tree takes on the disk. */
uint64_t image_tree_measure(void);

#define auto_image_tree __attribute__((cleanup(image_tree_free)))
