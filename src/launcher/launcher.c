#include "hutch/launcher/launcher.h"

#include "cgroup.h"
#include "disk.h"
#include "divert.h"
#include "host_image.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"
#include "hutch/launcher/syscalls.h"
#include "images.h"
#include "privileges.h"
#include "snapshot.h"
#include "start.h"
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_TAKEN SIGRTMIN

enum { FORK_RETRY_MS = 100 };

struct launcher {
    const struct launcher_options *options;
    struct start_kit kit;
};

struct job {
    const struct launcher *launcher;
    const char *id;
    struct limits limits;
    struct view *view;
    const char *snapshot; /* NULL for none. */
    const char *image;
    int reply_fd;
    int socket_fd; /* A second descriptor that came with the request, or -1. */
};

static int resume(const struct job *job, struct error *err)
{
    return start_session(&job->launcher->kit, job->id, &job->limits, job->view, job->reply_fd, err);
}

static int create(const struct job *job, struct error *err)
{
    int rc = snapshot_make_disk(job->id, job->snapshot, job->limits.disk_mb, err);
    return rc < 0 ? rc : resume(job, err);
}

/* For a job that holds nothing more, so that the loop need not wait for its exit. */
static int answer(const struct job *job, int rc)
{
    if (rc == 0) {
        (void)wire_send_ok(job->reply_fd, 0);
        (void)close(job->reply_fd);
    }
    return rc;
}

static int limit(const struct job *job, struct error *err)
{
    return answer(job, cgroup_limit(job->launcher->kit.cgroups, job->id, &job->limits, err));
}

static int tear_down(const struct job *job, bool remove_disk, struct error *err)
{
    (void)unlink(layout_init_address(job->id).sun_path);
    snapshot_clear_draft(job->id);
    int rc = cgroup_destroy(job->launcher->kit.cgroups, job->id, err);
    if (rc == 0 && remove_disk) {
        snapshot_forget_origin(job->id);
        rc = images_remove(job->id, err);
    }
    return answer(job, rc < 0 ? rc : disk_release(job->id, remove_disk, err));
}

static int stop(const struct job *job, struct error *err)
{
    return tear_down(job, false, err);
}

static int remove_session(const struct job *job, struct error *err)
{
    return tear_down(job, true, err);
}

static int pause_session(const struct job *job, struct error *err)
{
    return answer(job, cgroup_freeze(job->launcher->kit.cgroups, job->id, true, err));
}

static int unpause(const struct job *job, struct error *err)
{
    return answer(job, cgroup_freeze(job->launcher->kit.cgroups, job->id, false, err));
}

static int take_snapshot(const struct job *job, struct error *err)
{
    return answer(job,
                  snapshot_take(job->launcher->kit.cgroups, job->id, job->snapshot, true, err));
}

static int copy(const struct job *job, struct error *err)
{
    return answer(job,
                  snapshot_take(job->launcher->kit.cgroups, job->id, job->snapshot, false, err));
}

static int copy_for_fork(const struct job *job, struct error *err)
{
    return answer(job,
                  snapshot_take_for_fork(job->launcher->kit.cgroups, job->id, job->snapshot, err));
}

static int thaw(const struct job *job, struct error *err)
{
    (void)err;
    snapshot_clear_draft(job->id);
    return answer(job, 0);
}

static int reset(const struct job *job, struct error *err)
{
    return answer(job, snapshot_reset_disk(job->id, job->snapshot, job->limits.disk_mb, err));
}

static int discard(const struct job *job, struct error *err)
{
    return answer(job, snapshot_discard(job->snapshot, err));
}

static int keep_image(const struct job *job, struct error *err)
{
    return answer(job, images_keep(job->id, job->image, err));
}

static int discard_image(const struct job *job, struct error *err)
{
    return answer(job, images_remove(job->image, err));
}

static int answer_with(const struct job *job, int fd)
{
    auto_buffer struct buffer message = {0};
    wire_begin(&message, WIRE_OK, 0);
    (void)wire_send(job->reply_fd, &message, &(struct wire_fds){{fd}, 1});
    return 0;
}

static int divert(const struct job *job, struct error *err)
{
    uid_t root_id = 0;
    int rc = cgroup_find_root_id(job->launcher->kit.cgroups, job->id, &root_id);
    if (rc < 0)
        return error_set(err, rc, "find the session's ids");
    int link_fd = divert_connections(job->socket_fd, root_id, err);
    return link_fd < 0 ? link_fd : answer_with(job, link_fd);
}

static int make_volume(const struct job *job, struct error *err)
{
    return answer(job, snapshot_make_volume(job->id, job->limits.disk_mb, err));
}

static int discard_volume(const struct job *job, struct error *err)
{
    snapshot_clear_draft(job->id);
    return answer(job, volume_discard(job->id, err));
}

static int sync_volume(const struct job *job, struct error *err)
{
    return answer(job, volume_sync(job->id, err));
}

static int copy_volume(const struct job *job, struct error *err)
{
    return answer(job, snapshot_take_volume(job->id, job->snapshot, err));
}

static int reload(const struct job *job, struct error *err)
{
    const struct launcher_options *options = job->launcher->options;
    int config_fd = -1;
    uint64_t memory_mb = 0;
    int rc = options->reload(options->context, &config_fd, &memory_mb, err);
    if (rc == 0)
        rc = cgroup_tree_cap(options->cgroups, memory_mb, err);
    return rc < 0 ? rc : answer_with(job, config_fd);
}

enum {
    HAS_ID = 1 << 0,
    HAS_LIMITS = 1 << 1,
    HAS_SNAPSHOT = 1 << 2,
    MAY_HAVE_SNAPSHOT = 1 << 3,
    HAS_VIEW = 1 << 4,
    HAS_IMAGE = 1 << 5,
    OF_VOLUME = 1 << 8, /* The id is a volume's. */
};

static const struct {
    enum launch_type type;
    unsigned fields;
    int (*run)(const struct job *job, struct error *err);
} jobs[] = {
    {LAUNCH_CREATE, HAS_ID | HAS_LIMITS | HAS_VIEW | MAY_HAVE_SNAPSHOT, create},
    {LAUNCH_RESUME, HAS_ID | HAS_LIMITS | HAS_VIEW, resume},
    {LAUNCH_LIMIT, HAS_ID | HAS_LIMITS, limit},
    {LAUNCH_STOP, HAS_ID, stop},
    {LAUNCH_REMOVE, HAS_ID, remove_session},
    {LAUNCH_RELOAD, 0, reload},
    {LAUNCH_PAUSE, HAS_ID, pause_session},
    {LAUNCH_UNPAUSE, HAS_ID, unpause},
    {LAUNCH_SNAPSHOT, HAS_ID | HAS_SNAPSHOT, take_snapshot},
    {LAUNCH_COPY, HAS_ID | HAS_SNAPSHOT, copy},
    {LAUNCH_FORK, HAS_ID | HAS_SNAPSHOT, copy_for_fork},
    {LAUNCH_THAW, HAS_ID, thaw},
    {LAUNCH_RESET, HAS_ID | HAS_LIMITS | MAY_HAVE_SNAPSHOT, reset},
    {LAUNCH_DISCARD, HAS_SNAPSHOT, discard},
    {LAUNCH_KEEP_IMAGE, HAS_ID | HAS_IMAGE, keep_image},
    {LAUNCH_DISCARD_IMAGE, HAS_IMAGE, discard_image},
    {LAUNCH_DIVERT, HAS_ID, divert},
    {LAUNCH_MAKE_VOLUME, HAS_ID | OF_VOLUME | HAS_LIMITS, make_volume},
    {LAUNCH_DISCARD_VOLUME, HAS_ID | OF_VOLUME, discard_volume},
    {LAUNCH_COPY_VOLUME, HAS_ID | OF_VOLUME | HAS_SNAPSHOT, copy_volume},
    {LAUNCH_SYNC_VOLUME, HAS_ID | OF_VOLUME, sync_volume},
    {LAUNCH_THAW_VOLUME, HAS_ID | OF_VOLUME, thaw},
};

static bool read_fields(struct job *job, struct wire_reader *request, unsigned fields)
{
    if (fields & HAS_ID)
        job->id = wire_get_string(request);
    if (fields & HAS_LIMITS)
        job->limits = launch_get_limits(request);
    if (fields & HAS_VIEW)
        launch_get_view(request, job->view);
    if (fields & HAS_IMAGE)
        job->image = wire_get_string(request);
    if ((fields & HAS_SNAPSHOT) || ((fields & MAY_HAVE_SNAPSHOT) && request->left))
        job->snapshot = wire_get_string(request);
    const char *prefix = fields & OF_VOLUME ? VOLUME_ID_PREFIX : SESSION_ID_PREFIX;
    return !request->failed && (!job->id || id_matches(job->id, prefix)) &&
           (!job->image || id_matches(job->image, IMAGE_ID_PREFIX)) &&
           (!job->snapshot || id_matches(job->snapshot, SNAPSHOT_ID_PREFIX));
}

static int run_job(struct job *job, struct wire_reader *request, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        if (jobs[i].type == request->type && read_fields(job, request, jobs[i].fields))
            return jobs[i].run(job, err);
    return error_set(err, -EBADMSG, "read a request to the launcher");
}

static void report_failure(int reply_fd, int rc, struct error *err)
{
    if (rc == -ENOSPC || rc == -ENOMEM || rc == -EAGAIN || rc == -EMFILE || rc == -ENFILE ||
        rc == -EDQUOT)
        err->code = ERROR_NO_CAPACITY;
    (void)wire_send_error(reply_fd, 0, err);
}

/* Waits for a request, says that it has one, and does it. */
__attribute__((noreturn)) static void be_job(const struct launcher *launcher, int socket_fd,
                                             pid_t launcher_pid)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    struct wire_reader request;
    struct wire_fds fds = {0};
    /* The loop must see the socket close when the launcher dies, whatever its jobs do. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher_pid ||
        wire_receive(socket_fd, space, &request, &fds) < 0 ||
        fds.count != (request.type == LAUNCH_DIVERT ? 2 : 1))
        _exit(EXIT_FAILURE);
    (void)close(socket_fd);
    (void)prctl(PR_SET_PDEATHSIG, 0);
    (void)kill(launcher_pid, SIGNAL_TAKEN);

    struct error err;
    struct view view;
    struct job job = {.launcher = launcher, .view = &view, .reply_fd = fds.fd[0]};
    job.socket_fd = fds.count == 2 ? fds.fd[1] : -1;
    int rc = run_job(&job, &request, &err);
    if (rc < 0)
        report_failure(job.reply_fd, rc, &err);
    _exit(EXIT_SUCCESS);
}

/* Reaps jobs and inits until the spare job has taken a request, or has died. */
static void await_spare(pid_t spare, const sigset_t *signals)
{
    for (bool gone = false; !gone;) {
        siginfo_t info = {0};
        gone = sigwaitinfo(signals, &info) == SIGNAL_TAKEN && info.si_pid == spare;
        for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
            gone = gone || pid == spare;
    }
}

/* The next job is always forked ahead, so that no request waits for a fork. */
static void serve(const struct launcher *launcher, int socket_fd)
{
    sigset_t signals;
    (void)sigemptyset(&signals);
    (void)sigaddset(&signals, SIGCHLD);
    (void)sigaddset(&signals, SIGNAL_TAKEN);
    (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)malloc_trim(0);
    pid_t self = getpid();
    struct pollfd hang_up = {.fd = socket_fd, .events = POLLRDHUP};
    for (pid_t spare = 0; poll(&hang_up, 1, spare < 0 ? FORK_RETRY_MS : 0) <= 0;) {
        spare = fork();
        if (spare == 0)
            be_job(launcher, socket_fd, self);
        if (spare > 0)
            await_spare(spare, &signals);
    }
}

static int prepare(struct launcher *launcher, struct error *err)
{
    const struct launcher_options *options = launcher->options;
    struct start_kit *kit = &launcher->kit;
    kit->cgroups = &options->cgroups->layout;
    kit->loop_gid = options->loop_gid;
    kit->init_program_fd =
        fd_sealed_program("hutch-init", options->init_program, options->init_program_size);
    if (kit->init_program_fd < 0)
        return error_set(err, kit->init_program_fd, "load hutch-init");
    int rc = syscalls_compile_session(&kit->filter);
    if (rc < 0)
        return error_set(err, rc, "compile the sessions' seccomp filter");
    rc = privileges_reduce();
    if (rc < 0)
        return error_set(err, rc, "drop the launcher's spare capabilities");
    snapshot_clear_drafts();
    if (!options->cgroups->inherited) {
        host_image_prune();
        disk_prune_blanks();
    }
    auto_free char *image = NULL;
    return host_image_get(&image, err);
}

/* Signals meant for the daemon are the loop's to act on. */
static void detach(int socket_fd, int lock_fd)
{
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    process_reset_signals();
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    (void)setsid();
    (void)prctl(PR_SET_NAME, "hutch-launcher");
    (void)clearenv();
    auto_close int null_fd = fd_open(AT_FDCWD, "/dev/null", O_RDWR, 0);
    (void)dup2(null_fd, STDIN_FILENO);
    (void)dup2(null_fd, STDOUT_FILENO);
    fd_close_others((int[]){socket_fd, lock_fd, null_fd}, 3);
}

__attribute__((noreturn)) static void run(const struct launcher_options *options, int socket_fd,
                                          pid_t loop_pid)
{
    struct launcher launcher = {.options = options};
    struct error err;
    detach(socket_fd, options->lock_fd);
    if (prepare(&launcher, &err) < 0)
        (void)wire_send_error(socket_fd, 0, &err);
    else if (wire_send_ok(socket_fd, 0) == 0)
        serve(&launcher, socket_fd);
    (void)unlink(STATE_API_SOCKET);
    (void)cgroup_tree_remove(options->cgroups, loop_pid);
    _exit(EXIT_SUCCESS);
}

int launcher_start(const struct launcher_options *options, struct launcher_process *launcher,
                   struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, -errno, "make the launcher's socket");
    auto_close int ours = pair[0];
    auto_close int theirs = pair[1];
    pid_t loop_pid = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return error_set(err, -errno, "start the launcher");
    if (pid == 0)
        run(options, theirs, loop_pid);
    fd_close(&theirs);

    auto_free char *space = memory_alloc(WIRE_MAX_MESSAGE_BYTES);
    struct wire_reader reply;
    int rc = wire_receive(ours, space, &reply, NULL);
    if (rc < 0)
        return error_set(err, rc, "hear from the launcher");
    if (reply.type == WIRE_ERROR)
        return wire_get_error(&reply, err);
    *launcher = (struct launcher_process){pid, take_fd(&ours)};
    return 0;
}
