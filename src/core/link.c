#include "link.h"

#include "hutch/base/fd.h"
#include "hutch/base/list.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <sys/socket.h>

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

/* Past this the peer is taken to have stopped reading, and the link ends. */
enum { MAX_UNSENT = 8192 };

struct unsent {
    struct list link;
    struct buffer message;
    struct wire_fds fds;
};

struct link {
    uv_poll_t poll;
    int fd;
    const struct link_events *events;
    void *context;
    struct list unsent;
    size_t unsent_count;
    bool ended;
};

static void on_ready(uv_poll_t *poll, int status, int ready);

static void watch(struct link *link)
{
    (void)uv_poll_start(&link->poll, UV_READABLE | (link->unsent_count ? UV_WRITABLE : 0),
                        on_ready);
}

static void drop_first(struct link *link)
{
    struct unsent *first = container_of(list_shift(&link->unsent), struct unsent, link);
    buffer_free(&first->message);
    wire_fds_close(&first->fds);
    free(first);
    link->unsent_count--;
}

/* What the peer sent before it went is still to be read, so a failure to send only shuts the
 * socket, and the reader reports the end. */
static bool try_to_send(struct link *link, const struct buffer *message, const struct wire_fds *fds)
{
    int rc = wire_send(link->fd, message, fds);
    if (rc < 0 && rc != -EAGAIN)
        (void)shutdown(link->fd, SHUT_RDWR);
    return rc != -EAGAIN;
}

static void flush(struct link *link)
{
    while (link->unsent_count) {
        struct unsent *first = container_of(link->unsent.next, struct unsent, link);
        if (!try_to_send(link, &first->message, &first->fds))
            break;
        drop_first(link);
    }
    watch(link);
}

/* One message for each turn of the loop, so that no peer can keep it to itself. */
static void on_ready(uv_poll_t *poll, int status, int ready)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    struct link *link = poll->data;
    /* libuv stops a watcher that reports an error, but there may be messages left to read. */
    if (status < 0 || (ready & UV_WRITABLE))
        flush(link);
    struct wire_reader message;
    auto_close_fds struct wire_fds fds = {0};
    struct wire_fds *wanted = link->events->takes_fds ? &fds : NULL;
    int rc = wire_receive(link->fd, space, &message, wanted);
    if (rc == 0) {
        link->events->on_message(link->context, &message, wanted);
    } else if (rc != -EAGAIN) {
        link->ended = true;
        (void)uv_poll_stop(poll);
        link->events->on_end(link->context, rc);
    }
}

void link_hand_over(struct link *link, const struct link_events *events, void *context)
{
    link->events = events;
    link->context = context;
    /* Closing a descriptor that a peer chose can block, so where the kernel can, it refuses them.
     */
    int allowed = events->takes_fds;
    (void)setsockopt(link->fd, SOL_SOCKET, SO_PASSRIGHTS, &allowed, sizeof(allowed));
}

struct link *link_open(uv_loop_t *loop, int fd, const struct link_events *events, void *context)
{
    struct link *link = memory_alloc(sizeof(*link));
    link->fd = fd;
    list_init(&link->unsent);
    if (uv_poll_init(loop, &link->poll, fd) < 0)
        abort();
    link->poll.data = link;
    uv_unref((uv_handle_t *)&link->poll);
    link_hand_over(link, events, context);
    watch(link);
    return link;
}

int link_open_pair(uv_loop_t *loop, const struct link_events *events, void *context,
                   struct link **link)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    *link = link_open(loop, pair[0], events, context);
    return pair[1];
}

void link_send(struct link *link, struct buffer *message, struct wire_fds *fds)
{
    auto_buffer struct buffer taken = buffer_take(message);
    auto_close_fds struct wire_fds taken_fds = fds ? *fds : (struct wire_fds){0};
    if (fds)
        fds->count = 0;
    if (link->ended || (!link->unsent_count && try_to_send(link, &taken, &taken_fds)))
        return;
    if (link->unsent_count == MAX_UNSENT) {
        (void)shutdown(link->fd, SHUT_RDWR);
        return;
    }
    struct unsent *unsent = memory_alloc(sizeof(*unsent));
    unsent->message = buffer_take(&taken);
    unsent->fds = taken_fds;
    taken_fds.count = 0;
    list_append(&link->unsent, &unsent->link);
    link->unsent_count++;
    watch(link);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void link_close(struct link *link)
{
    if (!link)
        return;
    while (link->unsent_count)
        drop_first(link);
    uv_close((uv_handle_t *)&link->poll, on_closed);
    fd_close(&link->fd);
}
