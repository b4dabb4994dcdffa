#include "stream.h"

#include "hutch/base/fd.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <unistd.h>

enum { READ_BYTES = 16 * 1024, MIN_SPLICE_BYTES = 64 * 1024, PIPE_BYTES = 1024 * 1024 };

/* One pipe serves all, since the kernel limits how much one user's pipes hold. */
static bool have_pipe(struct egress *egress)
{
    if (egress->pipe_fds[0] >= 0)
        return true;
    if (pipe2(egress->pipe_fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    (void)fcntl(egress->pipe_fds[0], F_SETPIPE_SZ, PIPE_BYTES);
    return true;
}

/* What the socket does not take must be copied out of the pipe and kept. */
static size_t measure_room(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    (void)getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof(memory)});
    uint64_t size = memory[SK_MEMINFO_SNDBUF];
    uint64_t room = size - number_min(size, memory[SK_MEMINFO_WMEM_QUEUED]);
    return number_min(number_max(room - room / 8, MIN_SPLICE_BYTES), PIPE_BYTES);
}

/* Whatever happens, no byte stays in the pipe, where another session's flow would find it. */
static void empty_pipe(struct egress *egress, struct stream *stream, int to_fd, size_t size)
{
    ssize_t sent = splice(egress->pipe_fds[0], NULL, to_fd, NULL, size, SPLICE_F_NONBLOCK);
    bool has_failed = sent < 0 && errno != EAGAIN;
    size_t left = size - (sent > 0 ? (size_t)sent : 0);
    if (!left)
        return;
    if (!has_failed &&
        read(egress->pipe_fds[0], buffer_reserve(&stream->out, left), left) == (ssize_t)left) {
        buffer_commit(&stream->out, left);
        return;
    }
    stream->phase = STREAM_BROKEN;
    fd_close(&egress->pipe_fds[0]);
    fd_close(&egress->pipe_fds[1]);
}

struct intake stream_read(struct flow *flow, struct stream *stream, uint64_t opaque_bytes)
{
    struct egress *egress = flow->outlet->egress;
    int from_fd = stream == &flow->up ? flow->inner.fd : flow->outer.fd;
    int to_fd = stream == &flow->up ? flow->outer.fd : flow->inner.fd;
    if (opaque_bytes >= READ_BYTES && !stream->in.size && have_pipe(egress)) {
        ssize_t moved = splice(from_fd, NULL, egress->pipe_fds[1], NULL,
                               number_min(opaque_bytes, measure_room(to_fd)), SPLICE_F_NONBLOCK);
        if (moved > 0) {
            empty_pipe(egress, stream, to_fd, (size_t)moved);
            return (struct intake){(size_t)moved, .is_opaque = true};
        }
        if (moved < 0 && errno != EAGAIN)
            return (struct intake){.has_ended = true, .is_broken = true};
        /* splice() stops at urgent data as if at the end, and only a plain read gets past it. */
    }
    char bytes[READ_BYTES];
    ssize_t count = recv(from_fd, bytes, sizeof(bytes), 0);
    if (count <= 0) {
        bool is_broken = count < 0 && errno != EAGAIN;
        return (struct intake){.has_ended = !count || is_broken, .is_broken = is_broken};
    }
    buffer_append(&stream->in, bytes, (size_t)count);
    return (struct intake){(size_t)count};
}

void stream_flush(struct stream *stream, int fd)
{
    if (!stream->out.size)
        return;
    ssize_t sent = send(fd, stream->out.data, stream->out.size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        stream->phase = STREAM_BROKEN;
    if (stream->phase == STREAM_BROKEN || sent == (ssize_t)stream->out.size)
        buffer_free(&stream->out);
    else if (sent > 0)
        buffer_consume(&stream->out, (size_t)sent);
}

void stream_shut(struct stream *stream, int fd)
{
    if (stream->out.size)
        return;
    (void)shutdown(fd, SHUT_WR);
    stream->phase = STREAM_SHUT;
}
