/* An image's tree in a backup: a stream of records, cut into entries of the tar. The tree is
 * hostile, so its names and modes never become the tar's, and no record holds a path: each makes
 * one name in the directory that is open. docs/backup.md describes the stream. */
#pragma once

#include "backup_pack.h"

#include <stdint.h>

enum tree_type {
    TREE_ENTER = 'd', /* Makes a directory and opens it. */
    TREE_LEAVE =
        'e', /* Has no name. Gives the open directory its attributes, and opens its parent. */
    TREE_FILE = 'f',    /* Extents follow, each with its bytes. The last one is empty. */
    TREE_SYMLINK = 's', /* The target follows. */
    TREE_FIFO = 'p',
    TREE_LINK = 'l',      /* A further name of a file. */
    TREE_LAST_LINK = 'm', /* The same, and no more will come. */
};

/* The numbers of both are big-endian. The name follows a record. */
struct tree_record {
    uint8_t type;
    uint8_t name_bytes;
    uint16_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t mtime_ns;
    uint64_t mtime_s;
    uint64_t size_bytes;
    uint64_t link; /* The number that the names of one file share, or 0 if it has one name. */
};

struct tree_extent {
    uint64_t offset;
    uint64_t size_bytes;
};

/* Adds the tree at `path` in the state directory, unless it is deleted before it has been read. */
int backup_tree_save(struct pack *pack, int state_fd, const char *path, struct error *err);

/* Gives exactly that many of the stream's next bytes, or fails. */
typedef int tree_source(void *context, void *space, size_t size, struct error *err);

/* Makes the tree at `path`, where only root may reach it and nothing else writes. Gives -EBADMSG,
 * and describes nothing, for a stream that is wrong. The caller removes what a failure leaves. */
int backup_tree_load(tree_source *source, void *context, int dir_fd, const char *path,
                     struct error *err);
