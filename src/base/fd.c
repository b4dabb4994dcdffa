#include "hutch/base/fd.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x0010U
#endif

enum { MAX_ARRANGED = 16 };

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = saved;
}

void fd_close_dir(DIR **dir)
{
    int saved = errno;
    if (*dir)
        (void)closedir(*dir);
    *dir = NULL;
    errno = saved;
}

int fd_open(int dir_fd, const char *path, int flags, mode_t mode)
{
    int fd = openat(dir_fd, path, flags | O_CLOEXEC, mode);
    return fd < 0 ? -errno : fd;
}

int fd_open_beneath(int dir_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = (uint64_t)(flags | O_CLOEXEC),
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    long fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
    return fd < 0 ? -errno : (int)fd;
}

DIR *fd_open_dir(int dir_fd, const char *path)
{
    auto_close int fd = fd_open(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (dir)
        (void)take_fd(&fd);
    return dir;
}

struct dirent *fd_next_entry(DIR *dir)
{
    struct dirent *entry = readdir(dir);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        entry = readdir(dir);
    return entry;
}

int fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0)
            done += (size_t)written;
    }
    return 0;
}

int fd_read_all(int fd, struct buffer *out, size_t max_bytes)
{
    for (size_t total = 0;;) {
        size_t step = total < 4 * KIB ? 4 * KIB : 64 * KIB;
        ssize_t got = read(fd, buffer_reserve(out, step), step);
        if (got == 0)
            return 0;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return -errno;
        buffer_commit(out, (size_t)got);
        total += (size_t)got;
        if (total > max_bytes)
            return -EFBIG;
    }
}

int fd_read_text(int dir_fd, const char *path, char *text, size_t size)
{
    auto_close int fd = fd_open(dir_fd, path, O_RDONLY, 0);
    if (fd < 0)
        return fd;
    ssize_t got = read(fd, text, size - 1);
    if (got < 0)
        return -errno;
    text[got] = '\0';
    return (int)got;
}

int fd_reread_number(int fd, const char *key, uint64_t *value)
{
    char text[4 * KIB];
    ssize_t got = pread(fd, text, sizeof(text) - 1, 0);
    if (got < 0)
        return -errno;
    text[got] = '\0';
    if (key)
        return number_find(text, key, value);
    text[strcspn(text, " \t\n")] = '\0';
    return number_parse(text, value);
}

int fd_read_number(int dir_fd, const char *path, const char *key, uint64_t *value)
{
    auto_close int fd = fd_open(dir_fd, path, O_RDONLY, 0);
    return fd < 0 ? fd : fd_reread_number(fd, key, value);
}

int fd_replace_file(const char *path, mode_t mode, const void *data, size_t size)
{
    auto_free char *draft = memory_format("%s.new", path);
    (void)unlink(draft);
    auto_close int fd = fd_open(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    int rc = fd < 0 ? fd : fd_write_all(fd, data, size);
    if (rc == 0 && (fsync(fd) < 0 || rename(draft, path) < 0))
        rc = -errno;
    if (rc < 0)
        (void)unlink(draft);
    return rc;
}

int fd_write_text(int dir_fd, const char *path, const char *format, ...)
{
    char text[256];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    assert(length >= 0 && (size_t)length < sizeof(text));
    auto_close int fd = fd_open(dir_fd, path, O_WRONLY, 0);
    return fd < 0 ? fd : fd_write_all(fd, text, (size_t)length);
}

static int make_sealed(const char *name, unsigned flags, mode_t mode, const void *data, size_t size)
{
    auto_close int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
    if (fd < 0)
        return -errno;
    int rc = fd_write_all(fd, data, size);
    if (rc < 0)
        return rc;
    if (fchmod(fd, mode) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return -errno;
    return take_fd(&fd);
}

int fd_sealed(const char *name, const void *data, size_t size)
{
    return make_sealed(name, 0, 0444, data, size);
}

int fd_sealed_program(const char *name, const void *data, size_t size)
{
    /* Linux before 6.3 does not know MFD_EXEC, and there every memfd can be run. */
    int fd = make_sealed(name, MFD_EXEC, 0111, data, size);
    return fd == -EINVAL ? make_sealed(name, 0, 0111, data, size) : fd;
}

void fd_close_others(const int *keep, size_t count)
{
    for (unsigned from = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)from && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > from)
            (void)close_range(from, next - 1, 0);
        if (next == ~0U)
            return;
        from = next + 1;
    }
}

int fd_arrange(const int *sources, size_t count)
{
    int safe[MAX_ARRANGED];
    assert(count <= MAX_ARRANGED);
    /* A source that sits on a target's number moves out of the way first. */
    for (size_t i = 0; i < count; i++) {
        safe[i] = sources[i];
        if (sources[i] < 0 || sources[i] >= (int)count)
            continue;
        safe[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, (int)count);
        if (safe[i] < 0)
            return -errno;
    }
    for (size_t i = 0; i < count; i++) {
        if (safe[i] < 0)
            (void)close((int)i);
        else if (dup2(safe[i], (int)i) < 0)
            return -errno;
    }
    return close_range((unsigned)count, ~0U, 0) < 0 ? -errno : 0;
}
