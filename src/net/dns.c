/* Init has the doors too, so no call here relies on their flags in order not to block. */
#include "hutch/net/dns.h"

#include "dns_message.h"
#include "hutch/base/fd.h"
#include "hutch/base/list.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <string.h>

enum {
    MAX_QUERY_BYTES = 1232,
    DATAGRAMS_IN_A_TURN = 16,
    MAX_STREAMS = 16, /* More wait in the backlog. */
    LENGTH_BYTES = 2, /* Before each message of a stream. */
    TICK_MS = 500,
    IDLE_MS = 3000,
};

struct resolver {
    struct session *session;
    int datagram_fd;
    int listener_fd;
    uv_poll_t datagrams;
    uv_poll_t listener;
    uv_timer_t timer;
    unsigned open_handles;
    struct list streams;
    size_t stream_count;
};

struct stream {
    struct list link;
    struct resolver *resolver;
    int fd;
    uv_poll_t poll;
    uint64_t answered_at_ms;
    size_t size;
    uint8_t data[LENGTH_BYTES + MAX_QUERY_BYTES];
};

/* Gives 0 if there is to be none. */
static size_t make_answer(struct session *session, const uint8_t *data, size_t size,
                          uint8_t answer[DNS_MAX_ANSWER_BYTES])
{
    struct dns_query query;
    int code = dns_read_query(data, size, &query);
    if (code != DNS_NO_ERROR)
        return code < 0 ? 0 : dns_write_answer(&query, code, NULL, answer);
    struct in_addr address;
    struct in_addr *wanted = query.wants_ipv4 ? &address : NULL;
    int rc = gate_look_up(session, query.name, wanted);
    if (rc < 0)
        return dns_write_answer(&query, rc == -ENOENT ? DNS_NO_SUCH_NAME : DNS_SERVER_FAILURE, NULL,
                                answer);
    return dns_write_answer(&query, DNS_NO_ERROR, wanted, answer);
}

static void on_datagrams(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    const struct resolver *resolver = poll->data;
    for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++) {
        uint8_t query[MAX_QUERY_BYTES];
        uint8_t answer[DNS_MAX_ANSWER_BYTES];
        struct sockaddr_in peer;
        ssize_t got = recvfrom(resolver->datagram_fd, query, sizeof(query), MSG_DONTWAIT,
                               (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
        if (got < 0)
            return;
        size_t size = make_answer(resolver->session, query, (size_t)got, answer);
        if (size)
            (void)sendto(resolver->datagram_fd, answer, size, MSG_DONTWAIT | MSG_NOSIGNAL,
                         (struct sockaddr *)&peer, sizeof(peer));
    }
}

static void on_knock(uv_poll_t *poll, int status, int events);

static void on_stream_closed(uv_handle_t *poll)
{
    free(poll->data);
}

static void close_stream(struct stream *stream)
{
    list_remove(&stream->link);
    stream->resolver->stream_count--;
    (void)uv_poll_start(&stream->resolver->listener, UV_READABLE, on_knock);
    uv_close((uv_handle_t *)&stream->poll, on_stream_closed);
    fd_close(&stream->fd);
}

/* False if the stream is to end. A client that reads no answers loses it. */
static bool answer_whole_queries(struct stream *stream)
{
    while (stream->size >= LENGTH_BYTES) {
        size_t length = (size_t)stream->data[0] << 8 | stream->data[1];
        if (stream->size < LENGTH_BYTES + length)
            return length <= MAX_QUERY_BYTES;
        uint8_t answer[LENGTH_BYTES + DNS_MAX_ANSWER_BYTES];
        size_t size = make_answer(stream->resolver->session, stream->data + LENGTH_BYTES, length,
                                  answer + LENGTH_BYTES);
        answer[0] = (uint8_t)(size >> 8);
        answer[1] = (uint8_t)size;
        if (!size || send(stream->fd, answer, LENGTH_BYTES + size, MSG_NOSIGNAL) !=
                         (ssize_t)(LENGTH_BYTES + size))
            return false;
        stream->answered_at_ms = uv_now(stream->poll.loop);
        stream->size -= LENGTH_BYTES + length;
        memmove(stream->data, stream->data + LENGTH_BYTES + length, stream->size);
    }
    return true;
}

static void on_stream_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct stream *stream = poll->data;
    ssize_t got =
        recv(stream->fd, stream->data + stream->size, sizeof(stream->data) - stream->size, 0);
    if (status == 0 && got < 0 && errno == EAGAIN)
        return;
    stream->size += got > 0 ? (size_t)got : 0;
    if (status < 0 || got <= 0 || !answer_whole_queries(stream))
        close_stream(stream);
}

static void on_tick(uv_timer_t *timer)
{
    struct resolver *resolver = timer->data;
    list_each (link, &resolver->streams) {
        struct stream *stream = container_of(link, struct stream, link);
        if (uv_now(timer->loop) - stream->answered_at_ms >= IDLE_MS)
            close_stream(stream);
    }
    if (resolver->stream_count < MAX_STREAMS)
        (void)uv_poll_start(&resolver->listener, UV_READABLE, on_knock);
    if (!resolver->stream_count)
        (void)uv_timer_stop(timer);
}

/* Takes the socket. */
static void open_stream(struct resolver *resolver, int fd)
{
    struct stream *stream = memory_alloc(sizeof(*stream));
    stream->resolver = resolver;
    stream->fd = fd;
    stream->answered_at_ms = uv_now(resolver->timer.loop);
    if (uv_poll_init(resolver->timer.loop, &stream->poll, fd) < 0)
        abort();
    stream->poll.data = stream;
    uv_unref((uv_handle_t *)&stream->poll);
    (void)uv_poll_start(&stream->poll, UV_READABLE, on_stream_readable);
    list_append(&resolver->streams, &stream->link);
    resolver->stream_count++;
}

static void on_knock(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct resolver *resolver = poll->data;
    int fd = gate_accept(resolver->session, resolver->listener_fd);
    if (fd >= 0)
        open_stream(resolver, fd);
    /* With no descriptor to spare, the listener stays readable. */
    if ((fd < 0 && fd != -EAGAIN) || resolver->stream_count == MAX_STREAMS)
        (void)uv_poll_stop(poll);
    if (!uv_is_active((uv_handle_t *)&resolver->timer))
        (void)uv_timer_start(&resolver->timer, on_tick, TICK_MS, TICK_MS);
}

static void own(struct resolver *resolver, uv_handle_t *handle)
{
    handle->data = resolver;
    uv_unref(handle);
    resolver->open_handles++;
}

static void *open_resolver(void *context, struct session *session, const int doors[GATE_DOOR_COUNT])
{
    (void)context;
    uv_loop_t *loop = session_loop(session);
    struct resolver *resolver = memory_alloc(sizeof(*resolver));
    *resolver = (struct resolver){session, doors[GATE_DNS], doors[GATE_DNS_TCP]};
    list_init(&resolver->streams);
    if (uv_poll_init(loop, &resolver->datagrams, resolver->datagram_fd) < 0 ||
        uv_poll_init(loop, &resolver->listener, resolver->listener_fd) < 0)
        abort();
    (void)uv_timer_init(loop, &resolver->timer);
    own(resolver, (uv_handle_t *)&resolver->datagrams);
    own(resolver, (uv_handle_t *)&resolver->listener);
    own(resolver, (uv_handle_t *)&resolver->timer);
    (void)uv_poll_start(&resolver->datagrams, UV_READABLE, on_datagrams);
    (void)uv_poll_start(&resolver->listener, UV_READABLE, on_knock);
    return resolver;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct resolver *resolver = handle->data;
    if (!--resolver->open_handles)
        free(resolver);
}

static void close_resolver(void *state)
{
    struct resolver *resolver = state;
    list_each (link, &resolver->streams)
        close_stream(container_of(link, struct stream, link));
    uv_close((uv_handle_t *)&resolver->datagrams, on_handle_closed);
    uv_close((uv_handle_t *)&resolver->listener, on_handle_closed);
    uv_close((uv_handle_t *)&resolver->timer, on_handle_closed);
}

const struct gate_server dns_server = {.open = open_resolver, .close = close_resolver};
