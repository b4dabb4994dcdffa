/* Running rclone. Left to itself it would try every file in turn on a store that is down, and wait
 * minutes for one that is silent, so it is stopped at its first error or when nothing moves. */
#include "mirror.h"

#include "request.h"

#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"
#include "hutch/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEYS_PATH "/tmp/keys"

enum { MAX_ARGUMENTS = 32, LEAST_PROGRESS_BYTES = 1024, EXIT_CANNOT_RUN = 126 };

static const char *const common_arguments[] = {
    MIRROR_RCLONE_PATH,
    "--config=/dev/null",
    "--log-level=ERROR",
    "--log-format=",
    "--retries=1",
    "--low-level-retries=3",
    "--transfers=8",
    "--multi-thread-streams=0",
    "--no-unicode-normalization",
    "--s3-no-check-bucket",
    "--s3-provider=Other",
    NULL,
};

int mirror_open_stage(struct error *err)
{
    int rc = tree_remove(AT_FDCWD, MIRROR_STAGE);
    if (rc == 0)
        rc = mkdir(MIRROR_STAGE, 0700) < 0 ? -errno
                                           : fd_open(AT_FDCWD, MIRROR_STAGE, O_DIRECTORY, 0);
    return rc < 0 ? error_set(err, rc, "make %s", MIRROR_STAGE) : rc;
}

static int write_keys(const struct objects *keys)
{
    auto_buffer struct buffer lines = {0};
    for (size_t i = 0; i < keys->count; i++)
        buffer_printf(&lines, "%s\n", keys->at[i]->key);
    auto_close int fd = fd_open(AT_FDCWD, KEYS_PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return fd < 0 ? fd : fd_write_all(fd, lines.data, lines.size);
}

__attribute__((noreturn)) static void become(const char *const *arguments, bool has_keys,
                                             int errors_fd)
{
    const char *const *const parts[] = {
        common_arguments, arguments,
        (const char *[]){has_keys ? "--no-traverse" : NULL, "--files-from-raw=" KEYS_PATH, NULL}};
    const char *argv[MAX_ARGUMENTS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *const *argument = parts[i]; *argument; argument++)
            argv[count++] = *argument;
    process_reset_signals();
    int input_fd = fd_open(AT_FDCWD, "/dev/null", O_RDONLY, 0);
    int output_fd = fd_open(AT_FDCWD, MIRROR_OUTPUT, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (output_fd >= 0 && fd_arrange((const int[]){input_fd, output_fd, errors_fd}, 3) == 0)
        execv(MIRROR_RCLONE_PATH, (char *const *)argv);
    (void)dprintf(STDERR_FILENO, "cannot run " MIRROR_RCLONE_PATH ": %s", strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static uint64_t bytes_moved(pid_t pid)
{
    auto_free char *path = memory_format("/proc/%d/io", pid);
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
    (void)fd_read_number(AT_FDCWD, path, "rchar:", &read_bytes);
    (void)fd_read_number(AT_FDCWD, path, "wchar:", &written_bytes);
    return read_bytes + written_bytes;
}

/* Waits for rclone's first words, or its end. -ETIMEDOUT if it has stalled. */
static int await_words(const struct mirror *mirror, pid_t pid, int errors_fd)
{
    uint64_t moved_bytes = 0;
    uint64_t moved_at_us = clock_monotonic_us();
    int rc = 0;
    while ((rc = request_await(errors_fd, &(struct timespec){.tv_nsec = 250000000})) == 0) {
        uint64_t now_bytes = bytes_moved(pid);
        if (now_bytes >= moved_bytes + LEAST_PROGRESS_BYTES) {
            moved_bytes = now_bytes;
            moved_at_us = clock_monotonic_us();
        } else if (clock_monotonic_us() - moved_at_us > mirror->timeout_s * UINT64_C(1000000)) {
            return -ETIMEDOUT;
        }
    }
    return rc;
}

/* A store's reply may quote the key. */
static const char *tidy(const struct mirror *mirror, char *said)
{
    for (size_t i = 0; i < COUNT_OF(mirror->secrets); i++)
        for (char *at = said; *mirror->secrets[i] && (at = strstr(at, mirror->secrets[i])); at++)
            memset(at, '*', strlen(mirror->secrets[i]));
    char *details = strstr(said, "\n\t");
    if (details)
        *details = 0;
    for (char *at = said; (at = strchr(at, '\n'));)
        *at = at[1] ? ' ' : 0;
    const char *mark = strstr(said, "ERROR : ");
    return mark ? mark + strlen("ERROR : ") : said;
}

static int refuse(const struct mirror *mirror, const char *doing, int rc, char *said,
                  struct error *err)
{
    if (rc == -ETIMEDOUT)
        return error_refuse(err, ERROR_UNAVAILABLE, "cannot %s S3: it has been silent for %u s",
                            doing, mirror->timeout_s);
    if (rc < 0)
        return error_set(err, rc, "run rclone");
    const char *words = *said ? tidy(mirror, said) : "rclone was killed";
    if (strstr(words, "directory not found"))
        words = "the bucket does not exist";
    return error_refuse(err, ERROR_UNAVAILABLE, "cannot %s S3: %.1000s", doing, words);
}

int mirror_rclone(const struct mirror *mirror, const char *doing, const struct objects *keys,
                  const char *const *arguments, struct error *err)
{
    int ends[2];
    int rc = keys ? write_keys(keys) : 0;
    if (rc < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, rc < 0 ? rc : -errno, "run rclone");
    auto_close int errors_fd = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        become(arguments, keys, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return error_set(err, -errno, "run rclone");
    static char said[64 * 1024];
    rc = await_words(mirror, pid, errors_fd);
    ssize_t size = rc < 0 ? 0 : read(errors_fd, said, sizeof(said) - 1);
    said[size > 0 ? size : 0] = 0;
    if (rc < 0 || size != 0)
        (void)kill(pid, SIGKILL);
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return rc < 0 || size != 0 || status != 0 ? refuse(mirror, doing, rc, said, err) : 0;
}
