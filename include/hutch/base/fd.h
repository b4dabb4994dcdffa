/* Descriptors: ownership, opening, and whole reads and writes. Every descriptor made here is
 * close-on-exec, and any negative number means "none". */
#pragma once

#include "hutch/base/buffer.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

/* Closes the descriptor if there is one and sets it to -1. errno is kept. */
void fd_close(int *fd);
void fd_close_dir(DIR **dir);

#define auto_close __attribute__((cleanup(fd_close)))
#define auto_closedir __attribute__((cleanup(fd_close_dir)))

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* openat(), giving -errno. */
int fd_open(int dir_fd, const char *path, int flags, mode_t mode);

/* Opens a path that stays beneath `dir_fd` and holds no symlink. */
int fd_open_beneath(int dir_fd, const char *path, int flags);

/* A directory to read with fd_next_entry(), or NULL with errno. Its last part is no symlink. */
DIR *fd_open_dir(int dir_fd, const char *path);
/* readdir() without "." and "..". */
struct dirent *fd_next_entry(DIR *dir);

int fd_write_all(int fd, const void *data, size_t size);

/* Appends all that is left to read; -EFBIG past `max_bytes`. */
int fd_read_all(int fd, struct buffer *out, size_t max_bytes);

/* One read of a small kernel file, as a C string that is cut to fit. */
int fd_read_text(int dir_fd, const char *path, char *text, size_t size);

/* The number in a small kernel file: the one after `key`, or with no key the first. */
int fd_read_number(int dir_fd, const char *path, const char *key, uint64_t *value);

/* The same, for a file that is kept open. */
int fd_reread_number(int fd, const char *key, uint64_t *value);

/* Puts a file in place whole or not at all, and synced. For a directory that only we write. */
int fd_replace_file(const char *path, mode_t mode, const void *data, size_t size);

/* One write to a kernel file that exists. */
int fd_write_text(int dir_fd, const char *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A memfd with these bytes that nobody can change, positioned at its start. */
int fd_sealed(const char *name, const void *data, size_t size);

/* A sealed program that can be run but not read. The kernel makes a process that runs such a file
 * non-dumpable from its first instruction, and gives its /proc entries to the file's owner. */
int fd_sealed_program(const char *name, const void *data, size_t size);

/* Closes every descriptor from 3 up but those listed. */
void fd_close_others(const int *keep, size_t count);

/* Renumbers so that sources[i] is descriptor i, open across exec, and closes all the others.
 * A negative source leaves its number closed. */
int fd_arrange(const int *sources, size_t count);
