#include "hutch/core/worker.h"

#include "commands/request.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "sessions/lifecycle.h"

#include <errno.h>
#include <fcntl.h>

enum { CLOSE_GRACE_MS = 1000 };

struct worker {
    struct session *session;
    char id[ID_SIZE];
    const struct worker_events *events; /* NULL once the owner has closed it. */
    void *context;
    struct link *link;
    struct buffer spawn;
    struct wire_fds fds;
    uint32_t grace_ms;
    bool spawned;
    bool exited;
    bool hung_up;
    struct error cause;
};

static void advance(struct worker *worker)
{
    if (!worker->exited)
        return;
    if (!worker->events) {
        lifecycle_unuse(worker->session);
        buffer_free(&worker->spawn);
        free(worker);
    } else if (worker->hung_up) {
        /* The owner may close the worker, and so free the error, while it still reads it. */
        struct error cause = worker->cause;
        worker->events->on_lost(worker->context, &cause);
    }
}

static void explain(const struct worker *worker, const struct process_report *report,
                    struct error *err)
{
    if (report->status == PROCESS_CANCELLED)
        (void)lifecycle_explain_loss(worker->session, err);
    else if (report->status == PROCESS_TIMEOUT)
        (void)error_refuse(err, ERROR_UNAVAILABLE, "the file call took too long");
    else if (report->status == PROCESS_OUT_OF_MEMORY)
        (void)error_hint(
            err, error_refuse(err, ERROR_QUOTA_EXCEEDED, "the session is at its memory limit"),
            "End some of its processes, or raise limits.memory_mb.");
    else if (report->signal)
        (void)error_refuse(err, ERROR_UNAVAILABLE, "the file call was killed by signal %u",
                           report->signal);
    else
        (void)error_refuse(err, ERROR_INTERNAL, "the file call ended early, with exit code %u",
                           report->exit_code);
}

static void on_exit_report(void *context, struct wire_reader *answer, const struct error *err)
{
    struct worker *worker = context;
    if (err) {
        worker->cause = *err;
    } else {
        struct process_report report = init_get_report(answer);
        session_note_disk(worker->session, report.disk_used_bytes);
        explain(worker, &report, &worker->cause);
    }
    worker->exited = true;
    advance(worker);
}

static void on_session_ready(void *context, const struct error *err)
{
    struct worker *worker = context;
    if (!err && worker->events) {
        worker->spawned = true;
        (void)guest_ask(&worker->session->guest, &worker->spawn, &worker->fds, on_exit_report,
                        worker);
        return;
    }
    wire_fds_close(&worker->fds);
    if (err)
        worker->cause = *err;
    worker->exited = true;
    advance(worker);
}

static void on_message(void *context, struct wire_reader *message, struct wire_fds *fds)
{
    (void)fds;
    struct worker *worker = context;
    worker->events->on_message(worker->context, message);
}

static void on_hang_up(void *context, int rc)
{
    struct worker *worker = context;
    worker->hung_up = true;
    if (rc != -EPIPE && !worker->exited && worker->spawned)
        guest_kill(&worker->session->guest, worker->id, 0);
    advance(worker);
}

static int prepare_spawn(struct worker *worker, const struct worker_options *options,
                         struct error *err)
{
    const struct session_spec *spec = &worker->session->spec;
    json_auto_t *gate_env = options->runs_programs ? gate_variables(worker->session) : NULL;
    auto_buffer struct buffer program = {0};
    program_put(&program,
                &(struct program){.user = options->user ? options->user : spec->user,
                                  .workdir = spec->workdir,
                                  .image_env = options->runs_programs
                                                   ? fields_get(spec->image_facts, "env")
                                                   : NULL,
                                  .gate_env = gate_env,
                                  .session_env = options->runs_programs ? spec->env : NULL,
                                  .refuses_root = !spec->allow_root && !options->is_set_up});
    bool in_file = program.size > WIRE_MAX_DATA_BYTES;
    int rc = in_file ? request_add_file(&worker->fds, "variables", &program, err) : 0;
    struct spawn_request request = {
        .id = worker->id,
        .flags = SPAWN_WORKER | SPAWN_ATTACHED | (options->stdin_fd >= 0 ? SPAWN_STDIN : 0) |
                 (options->stdout_fd >= 0 ? SPAWN_STDOUT : 0) | (in_file ? SPAWN_PROGRAM_FILE : 0),
        .timeout_ms = options->timeout_ms,
        .program = program.data,
        .program_size = in_file ? 0 : program.size,
    };
    wire_begin(&worker->spawn, INIT_SPAWN, 0);
    init_put_spawn(&worker->spawn, &request);
    return rc;
}

int worker_start(struct session *session, const struct worker_options *options,
                 const struct worker_events *events, void *context, struct worker **worker,
                 struct error *err)
{
    static const struct link_events link_events = {on_message, on_hang_up};
    auto_close int stdin_fd = options->stdin_fd;
    auto_close int stdout_fd = options->stdout_fd;
    auto_free struct worker *made = memory_alloc(sizeof(*made));
    auto_close int program_fd = fcntl(session->core->worker_program_fd, F_DUPFD_CLOEXEC, 0);
    int socket_fd = program_fd < 0
                        ? -errno
                        : link_open_pair(session->core->loop, &link_events, made, &made->link);
    if (socket_fd < 0) {
        (void)error_set(err, socket_fd, "start a file call");
        err->code = ERROR_NO_CAPACITY;
        return socket_fd;
    }
    made->session = session;
    made->events = events;
    made->context = context;
    made->grace_ms = options->grace_ms ? options->grace_ms : CLOSE_GRACE_MS;
    id_make(made->id, PROCESS_ID_PREFIX);
    int rc = prepare_spawn(made, options, err);
    if (rc < 0) {
        buffer_free(&made->spawn);
        link_close(made->link);
        fd_close(&socket_fd);
        return rc;
    }
    wire_fds_add(&made->fds, take_fd(&program_fd));
    wire_fds_add(&made->fds, socket_fd);
    if (stdin_fd >= 0)
        wire_fds_add(&made->fds, take_fd(&stdin_fd));
    if (stdout_fd >= 0)
        wire_fds_add(&made->fds, take_fd(&stdout_fd));
    lifecycle_use(session, on_session_ready, made);
    *worker = take_ptr(&made);
    return 0;
}

void worker_send(struct worker *worker, struct buffer *message)
{
    link_send(worker->link, message, NULL);
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    link_close(take_ptr(&worker->link));
    worker->events = NULL;
    if (worker->spawned && !worker->exited)
        guest_kill(&worker->session->guest, worker->id, worker->grace_ms);
    advance(worker);
}
