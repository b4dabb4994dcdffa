/* Uploads and downloads: a job, and a pipe to its worker that holds the faster side back. */
#include "transfer.h"

#include "job.h"
#include "request.h"
#include "result.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/core.h"
#include "hutch/wire/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    /* All the daemon's pipes share one allowance, 64 MiB by default, past which new ones are tiny.
     * So only a large transfer gets a larger pipe, and not the largest. */
    SMALL_PIPE_BYTES = 64 * 1024,
    LARGE_PIPE_BYTES = 256 * 1024,
};

enum transfer_state {
    TRANSFER_OPENING,
    TRANSFER_FLOWING,
    TRANSFER_COMMITTED,
    TRANSFER_DRAINING, /* The worker has gone, and the pipe may hold the last of its bytes. */
    TRANSFER_FAILED,
};

struct files_transfer {
    struct files_transfer_events events;
    void *context;
    const struct files_transfer_kind *kind;
    bool is_upload;
    enum transfer_state state;
    struct files_job *job;
    struct range range; /* Its count is what is left of a download. */
    uint64_t written_bytes;
    bool has_failure;
    struct error failure; /* To be told once the pipe is drained. */
    int pipe_fd;
    uv_poll_t poll;
    uv_timer_t stall;
    int open_handles;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct files_transfer *transfer = handle->data;
    if (--transfer->open_handles == 0)
        free(transfer);
}

static void close_pipe(struct files_transfer *transfer)
{
    if (transfer->pipe_fd >= 0)
        uv_close((uv_handle_t *)&transfer->poll, on_handle_closed);
    fd_close(&transfer->pipe_fd);
}

void files_transfer_close(struct files_transfer *transfer)
{
    if (!transfer)
        return;
    files_job_close(transfer->job);
    close_pipe(transfer);
    uv_close((uv_handle_t *)&transfer->stall, on_handle_closed);
}

static void fail(struct files_transfer *transfer, const struct error *err)
{
    bool is_being_read = !transfer->is_upload && transfer->state == TRANSFER_FLOWING;
    transfer->state = TRANSFER_FAILED;
    transfer->failure = *err;
    files_job_close(take_ptr(&transfer->job));
    close_pipe(transfer);
    (void)uv_timer_stop(&transfer->stall);
    if (is_being_read)
        transfer->events.on_wake(transfer->context);
    else
        transfer->events.on_done(transfer->context, NULL, err);
}

static uint32_t patience_s(const struct files_transfer *transfer)
{
    return transfer->state == TRANSFER_OPENING     ? FILES_STALL_S
           : transfer->state == TRANSFER_COMMITTED ? transfer->kind->commit_s
                                                   : transfer->kind->stall_s;
}

static void on_stall(uv_timer_t *timer)
{
    struct error err;
    (void)error_refuse(&err, ERROR_UNAVAILABLE, "the session's file worker did nothing for %u s",
                       patience_s(timer->data));
    fail(timer->data, &err);
}

static void expect_worker(struct files_transfer *transfer)
{
    uint64_t patience_ms = (uint64_t)patience_s(transfer) * 1000;
    if (patience_ms)
        (void)uv_timer_start(&transfer->stall, on_stall, patience_ms, 0);
}

static void on_pipe(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct files_transfer *transfer = poll->data;
    (void)uv_poll_stop(poll);
    (void)uv_timer_stop(&transfer->stall);
    transfer->events.on_wake(transfer->context);
}

static void await_pipe(struct files_transfer *transfer, int event)
{
    (void)uv_poll_start(&transfer->poll, event, on_pipe);
    expect_worker(transfer);
}

void files_transfer_expect_size(const struct files_transfer *transfer, uint64_t size_bytes)
{
    if (size_bytes > SMALL_PIPE_BYTES)
        (void)fcntl(transfer->pipe_fd, F_SETPIPE_SZ, LARGE_PIPE_BYTES);
}

static void on_ready(void *context, uint64_t size_bytes)
{
    struct files_transfer *transfer = context;
    transfer->state = TRANSFER_FLOWING;
    (void)uv_timer_stop(&transfer->stall);
    if (transfer->kind->is_sized) {
        transfer->range = range_fit(transfer->range, size_bytes);
        files_transfer_expect_size(transfer, transfer->range.count);
    }
    transfer->events.on_ready(transfer->context, size_bytes);
}

static void drain(struct files_transfer *transfer, const struct error *err)
{
    transfer->state = TRANSFER_DRAINING;
    transfer->has_failure = err;
    if (err)
        transfer->failure = *err;
    (void)uv_timer_stop(&transfer->stall);
    transfer->events.on_wake(transfer->context);
}

static void on_job_done(void *context, json_t *result, const struct error *err)
{
    struct files_transfer *transfer = context;
    if (transfer->state == TRANSFER_FLOWING && !transfer->is_upload && !transfer->kind->is_sized) {
        drain(transfer, err);
    } else if (err) {
        fail(transfer, err);
    } else if (transfer->state == TRANSFER_COMMITTED) {
        (void)uv_timer_stop(&transfer->stall);
        transfer->events.on_done(transfer->context, result, NULL);
    } else if (transfer->is_upload) {
        struct error early;
        json_decref(result);
        (void)error_refuse(&early, ERROR_INTERNAL, "the session's file worker finished too soon");
        fail(transfer, &early);
    }
}

/* Returns the worker's end, which blocks. */
static int open_pipe(uv_loop_t *loop, struct files_transfer *transfer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    auto_close int ours = ends[transfer->is_upload];
    auto_close int theirs = ends[!transfer->is_upload];
    /* This makes our end non-blocking. */
    int rc = uv_poll_init(loop, &transfer->poll, ours);
    if (rc < 0)
        return rc;
    transfer->poll.data = transfer;
    transfer->open_handles++;
    transfer->pipe_fd = take_fd(&ours);
    return take_fd(&theirs);
}

static int start_job(struct session *session, const json_t *request, struct buffer *message,
                     struct files_transfer *transfer, struct error *err)
{
    int fd = open_pipe(session_loop(session), transfer);
    if (fd < 0) {
        (void)error_set(err, fd, "make a pipe for the transfer");
        err->code = ERROR_UNAVAILABLE;
        return fd;
    }
    bool is_upload = transfer->is_upload;
    const struct files_plan plan = {
        .worker = {files_request_user(session, request), is_upload ? fd : -1, is_upload ? -1 : fd,
                   .grace_ms = transfer->kind->grace_ms},
        .max_result_bytes =
            is_upload ? number_max(FILES_MAX_ENTRY_BYTES, transfer->kind->max_result_bytes) : 0,
        .convert = transfer->kind->convert,
        .on_ready = on_ready,
        .on_done = on_job_done,
        .context = transfer,
    };
    return files_job_start(session, &plan, message, &transfer->job, err);
}

int files_transfer_start(struct session *session, const json_t *request, struct buffer *message,
                         const struct files_transfer_kind *kind,
                         const struct files_transfer_events *events, void *context,
                         struct files_transfer **started, struct error *err)
{
    struct files_transfer *transfer = memory_alloc(sizeof(*transfer));
    transfer->events = *events;
    transfer->context = context;
    transfer->kind = kind;
    transfer->is_upload = kind->convert;
    transfer->pipe_fd = -1;
    (void)uv_timer_init(session_loop(session), &transfer->stall);
    transfer->stall.data = transfer;
    transfer->open_handles = 1;
    int rc = start_job(session, request, message, transfer, err);
    if (rc < 0) {
        files_transfer_close(transfer);
        return rc;
    }
    expect_worker(transfer);
    *started = transfer;
    return 0;
}

void files_transfer_audit(struct files_transfer *transfer, struct files_change *change)
{
    files_job_audit(transfer->job, change);
}

void files_transfer_send(struct files_transfer *transfer, struct buffer *message)
{
    if (transfer->job)
        files_job_send(transfer->job, message);
    else
        buffer_free(message);
}

void files_transfer_set_range(struct files_transfer *transfer, struct range range)
{
    transfer->range = range;
}

const struct error *files_transfer_failure(const struct files_transfer *transfer)
{
    return &transfer->failure;
}

static ssize_t read_unsized(struct files_transfer *transfer, char *space, size_t size)
{
    if (transfer->state == TRANSFER_FAILED)
        return -EIO;
    ssize_t got = read(transfer->pipe_fd, space, size);
    if (got > 0)
        return got;
    if (transfer->state == TRANSFER_DRAINING)
        return transfer->has_failure ? -EIO : 0;
    /* The end of the pipe does not tell whether the bytes are whole. The end of the job will. */
    if (got == 0)
        expect_worker(transfer);
    else
        await_pipe(transfer, UV_READABLE);
    return -EAGAIN;
}

ssize_t files_read(struct files_transfer *transfer, char *space, size_t size)
{
    if (!transfer->kind->is_sized)
        return read_unsized(transfer, space, size);
    if (!transfer->range.count)
        return 0;
    if (transfer->state != TRANSFER_FLOWING)
        return -EIO;
    ssize_t got = read(transfer->pipe_fd, space, number_min(size, transfer->range.count));
    if (got < 0 && errno == EAGAIN) {
        await_pipe(transfer, UV_READABLE);
        return -EAGAIN;
    }
    if (got <= 0)
        return -EIO;
    transfer->range.count -= (uint64_t)got;
    return got;
}

size_t files_write(struct files_transfer *transfer, const char *data, size_t size)
{
    if (transfer->state != TRANSFER_FLOWING)
        return 0;
    ssize_t written = write(transfer->pipe_fd, data, size);
    if (written < 0 && errno != EAGAIN) {
        /* The worker has left the pipe, and its own message will say why. */
        expect_worker(transfer);
        return 0;
    }
    size_t taken = written < 0 ? 0 : (size_t)written;
    transfer->written_bytes += taken;
    if (taken < size)
        await_pipe(transfer, UV_WRITABLE);
    return taken;
}

void files_commit(struct files_transfer *transfer)
{
    if (transfer->state != TRANSFER_FLOWING)
        return;
    struct buffer message = {0};
    wire_begin(&message, WORKER_COMMIT, 0);
    wire_put_u64(&message, transfer->written_bytes);
    transfer->state = TRANSFER_COMMITTED;
    files_job_send(transfer->job, &message);
    close_pipe(transfer);
    expect_worker(transfer);
}
