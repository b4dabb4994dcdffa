#include "scratch.h"

#include "ending.h"

#include "hutch/base/fd.h"
#include "hutch/base/id.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"
#include "hutch/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_RUN = 127, EXIT_SIGNALED = 128 };

/* In memory that the worker shares with its parent. */
struct outcome {
    int rc;
    struct error err;
};

/* Like fork(), and the child gets that signal when its parent ends. */
static pid_t fork_bound(int number)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? -errno : pid;
    if (prctl(PR_SET_PDEATHSIG, number) < 0 || getppid() != parent)
        _exit(EXIT_NOT_RUN);
    return 0;
}

/* The worker's orphans become our children, so none is still writing when this returns. Gives the
 * last signal that came to end us, or 0. */
static int outlive(pid_t worker, const sigset_t *held)
{
    int ending = 0;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        worker = pid == worker ? 0 : worker;
        int number = pid ? SIGCHLD : sigwaitinfo(held, NULL);
        if (number < 0 || number == SIGCHLD)
            continue;
        ending = number;
        if (worker)
            (void)kill(worker, SIGTERM);
    }
    return ending;
}

static int supervise(scratch_work *work, const char *directory, void *context,
                     struct outcome *outcome)
{
    sigset_t held, before;
    ending_signals(&held);
    (void)sigaddset(&held, SIGCHLD);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)sigprocmask(SIG_BLOCK, &held, &before);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t worker = mkdir(directory, 0700) < 0 ? -errno : fork_bound(SIGTERM);
    if (worker == 0) {
        (void)signal(SIGTERM, SIG_DFL);
        (void)sigprocmask(SIG_UNBLOCK, &held, NULL);
        outcome->rc = work(directory, context, &outcome->err);
        _exit(0);
    }
    int ending = worker > 0 ? outlive(worker, &held) : 0;
    int rc = worker == -EEXIST ? 0 : tree_remove(AT_FDCWD, directory);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    if (ending)
        (void)raise(ending);
    return worker < 0 ? worker : rc;
}

int scratch_run(scratch_work *work, void *context, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/var/tmp";
    auto_free char *absolute = realpath(parent, NULL);
    if (!absolute)
        return error_set(err, -errno, "find the temporary directory %s", parent);
    char name[ID_SIZE];
    id_make(name, "hutch");
    auto_free char *directory = memory_format("%s/%s", absolute, name);
    struct outcome *outcome =
        mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        abort();
    outcome->rc = error_refuse(&outcome->err, ERROR_INTERNAL, "the work was killed");
    int rc = supervise(work, directory, context, outcome);
    *err = outcome->err;
    rc = rc < 0 ? error_set(err, rc, "work in %s", directory) : outcome->rc;
    (void)munmap(outcome, sizeof(*outcome));
    return rc;
}

int scratch_need_program(const char *name, struct error *err)
{
    auto_free char *path = memory_strdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    char *rest = path;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        auto_free char *program = memory_format("%s/%s", *directory ? directory : ".", name);
        if (access(program, X_OK) == 0)
            return 0;
    }
    return error_hint(err, error_refuse(err, ERROR_UNSUPPORTED, "%s is not installed", name),
                      "Run `sudo apt-get install %s`.", name);
}

#define SUCCEED_AT(call)                                                                           \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO)

/* dpkg syncs its database at every step, whatever its options. This is no guard, so it need not
 * tell architectures apart, and where it is refused the program is only slower. */
static void skip_syncs(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        SUCCEED_AT(SYS_fsync),
        SUCCEED_AT(SYS_fdatasync),
        SUCCEED_AT(SYS_sync_file_range),
        SUCCEED_AT(SYS_syncfs),
        SUCCEED_AT(SYS_sync),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    (void)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                  &(struct sock_fprog){COUNT_OF(steps), steps});
}

static _Noreturn void become(const struct scratch_program *program)
{
    const int fds[] = {fd_open(AT_FDCWD, "/dev/null", O_RDONLY, 0), program->out_fd,
                       program->error_fd};
    process_reset_signals();
    if (program->skips_syncs)
        skip_syncs();
    if (fd_arrange(fds, COUNT_OF(fds)) == 0)
        (void)execvp(program->argv[0], (char *const *)program->argv);
    perror(program->argv[0]);
    _exit(EXIT_NOT_RUN);
}

int scratch_call(const struct scratch_program *program, struct error *err)
{
    pid_t pid = fork_bound(SIGKILL);
    if (pid == 0)
        become(program);
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_set(err, pid < 0 ? pid : -errno, "run %s", program->argv[0]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALED + WTERMSIG(status);
}
