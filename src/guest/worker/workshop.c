#include "workshop.h"

#include "content.h"
#include "delete.h"
#include "failure.h"
#include "request.h"

#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PREFIX ".hutch-render-"

enum {
    TIMEOUT_S = 120,
    /* One that is younger may be about to be locked. */
    LEAST_ORPHAN_AGE_S = 10,
    MAX_SAID_BYTES = 4 * 1024 * 1024,
    LEAST_ROOM_BYTES = 256 * 1024,
    EXIT_CANNOT_RUN = 126,
};

/* The home stays, since the user's own fonts are there. */
static const char *const redirected[] = {"TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
                                         "XDG_RUNTIME_DIR"};

/* A worker that was killed outright has left its directory, and no lock on it. */
static void sweep_orphans(void)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, "/tmp");
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        auto_free char *path = memory_format("/tmp/%s", entry->d_name);
        auto_close int fd = fd_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
        struct stat status;
        struct error ignored;
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            status.st_mtime < time(NULL) - LEAST_ORPHAN_AGE_S && flock(fd, LOCK_EX | LOCK_NB) == 0)
            (void)delete_tree(path, DELETE_OWN, &ignored);
    }
}

int workshop_open(struct workshop *workshop, struct error *err)
{
    char path[] = "/tmp/" PREFIX "XXXXXX";
    sweep_orphans();
    if (!mkdtemp(path))
        return failure_describe(err, -errno, "make a directory in", "/tmp");
    (void)snprintf(workshop->path, sizeof(workshop->path), "%s", path);
    workshop->deadline_us = clock_monotonic_us() + (uint64_t)TIMEOUT_S * 1000000;
    workshop->lock_fd = fd_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (workshop->lock_fd < 0 || flock(workshop->lock_fd, LOCK_EX) < 0 || chdir(path) < 0)
        return failure_describe(err, -errno, "enter", path);
    for (size_t i = 0; i < COUNT_OF(redirected); i++)
        (void)setenv(redirected[i], path, true);
    /* The session's own desktop is not to be disturbed. */
    (void)unsetenv("DISPLAY");
    (void)unsetenv("DBUS_SESSION_BUS_ADDRESS");
    /* So that a program's orphans can be waited for. */
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    return 0;
}

void workshop_close(struct workshop *workshop)
{
    struct error ignored;
    if (!workshop->path[0])
        return;
    (void)delete_tree(workshop->path, DELETE_FINISH | DELETE_OWN, &ignored);
    fd_close(&workshop->lock_fd);
    buffer_free(&workshop->said);
}

static bool is_on_path(const char *name)
{
    auto_free char *list = memory_strdup(getenv("PATH"));
    for (char *rest = list, *directory; (directory = strsep(&rest, ":"));) {
        auto_free char *path = memory_format("%s/%s", directory, name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

const char *workshop_find(const char *const *names)
{
    while (*names && !is_on_path(*names))
        names++;
    return *names;
}

int workshop_refuse_missing(const char *program, const char *path, struct error *err)
{
    return error_hint(err,
                      error_refuse(err, ERROR_UNSUPPORTED,
                                   "cannot render %s: the session has no %s", path, program),
                      "Use a session of the \"office\" template, which has it.");
}

__attribute__((noreturn)) static void become(const char *const *argv, int log_fd)
{
    process_reset_signals();
    (void)setpgid(0, 0);
    if (fd_arrange((const int[]){STDIN_FILENO, log_fd, log_fd}, 3) == 0)
        execvp(argv[0], (char *const *)argv);
    (void)dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

/* As request_await(). */
static int await_exit(const struct workshop *workshop, pid_t pid)
{
    auto_close int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    uint64_t now_us = clock_monotonic_us();
    if (fd < 0 || now_us >= workshop->deadline_us)
        return fd < 0 ? -errno : 0;
    return request_await(
        fd, &(struct timespec){.tv_sec = (time_t)((workshop->deadline_us - now_us) / 1000000) + 1});
}

/* Gives the leader's wait status. */
static int end_group(pid_t leader)
{
    int result = 0;
    int status = 0;
    (void)kill(-leader, SIGKILL);
    for (pid_t pid; (pid = waitpid(-leader, &status, 0)) > 0 || errno == EINTR;)
        if (pid == leader)
            result = status;
    return result;
}

static int refuse_killed(const char *program, struct error *err)
{
    return error_hint(err,
                      error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                   "%s was killed, probably at the session's memory limit",
                                   program),
                      "End some of its processes, or raise limits.memory_mb.");
}

int workshop_run(struct workshop *workshop, const char *const *argv, struct error *err)
{
    auto_close int log_fd = fd_open(AT_FDCWD, "log", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (log_fd < 0)
        return failure_describe(err, log_fd, "write in", "/tmp");
    pid_t pid = fork();
    if (pid == 0)
        become(argv, log_fd);
    if (pid < 0)
        return error_hint(
            err, error_refuse(err, ERROR_QUOTA_EXCEEDED, "the session is at its process limit"),
            "End some of its processes, or raise limits.pids.");
    (void)setpgid(pid, pid);
    int rc = await_exit(workshop, pid);
    int status = end_group(pid);
    if (rc < 0)
        return error_set(err, rc, "wait for %s", argv[0]);
    if (rc == 0)
        return error_refuse(err, ERROR_TOO_LARGE,
                            "rendering takes at most %d s, and %s was not done", TIMEOUT_S,
                            argv[0]);
    buffer_truncate(&workshop->said, 0);
    (void)lseek(log_fd, 0, SEEK_SET);
    (void)fd_read_all(log_fd, &workshop->said, MAX_SAID_BYTES);
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (code == 128 + SIGKILL)
        return refuse_killed(argv[0], err);
    /* The programs do not say that a full disk is why their output is missing or cut. */
    rc = content_check_room(log_fd, LEAST_ROOM_BYTES);
    return rc < 0 ? failure_describe(err, rc, "write in", "/tmp") : code;
}

const char *workshop_last_words(struct workshop *workshop)
{
    struct buffer *said = &workshop->said;
    while (said->size && isspace((unsigned char)said->data[said->size - 1]))
        buffer_truncate(said, said->size - 1);
    const char *newline = strrchr(buffer_text(said), '\n');
    return newline ? newline + 1 : buffer_text(said);
}
