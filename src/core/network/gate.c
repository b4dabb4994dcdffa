/* Init makes the doors and sends them. The launcher diverts the session's connections to one of
 * them, and init is given the link that keeps that in force. A daemon that dies on the way leaves
 * the next one to go on from what init holds. */
#include "gate_state.h"

#include "../sessions/lifecycle.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/socket.h"
#include "hutch/core/work.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

void gate_add_server(struct core *core, const struct gate_server *server)
{
    assert(core->gates.server_count < GATE_MAX_SERVERS);
    core->gates.servers[core->gates.server_count++] = *server;
}

bool gate_is_needed(const struct session_spec *spec)
{
    return json_array_size(spec->allow) || json_array_size(spec->credentials) || spec->volume;
}

bool gate_is_open(const struct session *session)
{
    return session->gate && session->gate->phase == GATE_OPEN;
}

static void close_untrusted(struct wire_fds *fds)
{
    while (fds->count)
        socket_close_at_once(&fds->fd[--fds->count]);
}

static void free_gate(struct gate *gate)
{
    if (gate->session->gate == gate)
        gate->session->gate = NULL;
    gate->session->core->gates.count--;
    close_untrusted(&gate->doors);
    stand_ins_free(&gate->stand_ins);
    session_release(gate->session);
    free(gate);
}

static void finish(struct gate *gate, const struct error *err)
{
    struct session *session = session_hold(gate->session);
    const struct gates *gates = &session->core->gates;
    void (*on_done)(void *context, const struct error *err) = gate->on_done;
    void *context = gate->context;
    if (err && !on_done && gate->phase != GATE_CLOSED)
        log_error("session %s has no network: %s", session->id, err->message);
    if (err) {
        free_gate(gate);
    } else {
        gate->phase = GATE_OPEN;
        for (size_t i = 0; i < gates->server_count; i++)
            gate->states[i] =
                gates->servers[i].open(gates->servers[i].context, session, gate->doors.fd);
    }
    if (on_done)
        on_done(context, err);
    session_release(session);
}

/* Whether the opening is over, since a step has failed or the session has gone meanwhile. */
static bool gives_up(struct gate *gate, const struct error *err)
{
    struct error loss;
    bool is_lost = gate->phase == GATE_CLOSED || !gate->session->guest.link;
    if (is_lost)
        (void)lifecycle_explain_loss(gate->session, &loss);
    if (err || is_lost)
        finish(gate, err ? err : &loss);
    return err || is_lost;
}

static void on_completed(void *context, struct wire_reader *answer, const struct error *err)
{
    (void)answer;
    if (!gives_up(context, err))
        finish(context, NULL);
}

/* Doors that nobody serves would leave programs waiting. */
static void undo(struct gate *gate)
{
    struct buffer message = {0};
    if (gate->phase == GATE_CLOSED || !gate->session->guest.link)
        return;
    wire_begin(&message, INIT_COMPLETE_GATE, 0);
    link_send(gate->session->guest.link, &message, NULL);
}

static void on_diverted(void *context, struct launch_outcome *outcome, const struct error *err)
{
    struct gate *gate = context;
    if (err)
        undo(gate);
    if (gives_up(gate, err))
        return;
    struct buffer message = {0};
    wire_begin(&message, INIT_COMPLETE_GATE, 0);
    (void)guest_ask(&gate->session->guest, &message, &(struct wire_fds){{take_fd(&outcome->fd)}, 1},
                    on_completed, gate);
}

static bool is_door(int fd, struct gate_socket door)
{
    struct sockaddr_in address = {0};
    bool is_stream = door.type == SOCK_STREAM;
    return socket_option(fd, SO_DOMAIN) == AF_INET && socket_option(fd, SO_TYPE) == door.type &&
           socket_option(fd, SO_PROTOCOL) == (is_stream ? IPPROTO_TCP : IPPROTO_UDP) &&
           socket_option(fd, SO_ACCEPTCONN) == is_stream &&
           getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) == 0 &&
           address.sin_port == htons(door.port);
}

/* -EBADMSG unless each is what it should be. Only a file in memory has seals to ask for. */
static int receive_doors(struct gate *gate, int channel_fd)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    struct wire_reader message;
    struct wire_fds *fds = &gate->doors;
    int rc = wire_receive(channel_fd, space, &message, fds);
    if (rc < 0 || fds->count != GATE_DOOR_COUNT + 1)
        return rc == -EMFILE ? rc : -EBADMSG;
    for (int door = 0; door < GATE_DOOR_COUNT; door++)
        if (!is_door(fds->fd[door], gate_sockets[door]))
            return -EBADMSG;
    if (fcntl(fds->fd[GATE_DOOR_COUNT], F_GET_SEALS) < 0)
        return -EBADMSG;
    stand_ins_load(&gate->stand_ins, fds->fd[--fds->count]);
    return 0;
}

static void fail(struct gate *gate, int rc)
{
    struct error err;
    (void)error_set(&err, rc, "take over the session's listeners");
    if (rc == -EMFILE || rc == -ENFILE)
        err.code = ERROR_NO_CAPACITY;
    undo(gate);
    finish(gate, &err);
}

static void divert(struct gate *gate)
{
    int fd = fcntl(gate->doors.fd[GATE_TRANSPARENT], F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        fail(gate, -errno);
        return;
    }
    launch_request(&gate->session->core->launcher,
                   (struct launch_order){LAUNCH_DIVERT, gate->session->id, .socket_fd = &fd},
                   (struct launch_callback){on_diverted, gate});
}

static void on_doors(void *context, struct wire_reader *answer, const struct error *err)
{
    struct gate *gate = context;
    auto_close int channel_fd = take_fd(&gate->channel_fd);
    if (gives_up(gate, err))
        return;
    bool diverts = wire_get_u32(answer);
    int rc = receive_doors(gate, channel_fd);
    answer->failed |= rc == -EBADMSG;
    if (rc < 0)
        fail(gate, rc);
    else if (diverts)
        finish(gate, NULL);
    else
        divert(gate);
}

static void on_no_channel(void *context)
{
    struct gate *gate = context;
    fail(gate, gate->channel_fd);
}

void gate_open(struct session *session, void (*on_done)(void *context, const struct error *err),
               void *context)
{
    struct gate *gate = session->gate ? session->gate : memory_alloc(sizeof(*gate));
    if (on_done) {
        gate->on_done = on_done;
        gate->context = context;
    }
    if (session->gate)
        return;
    session->gate = gate;
    session->core->gates.count++;
    gate->session = session_hold(session);
    gate->stand_ins.fd = -1;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
        gate->channel_fd = -errno;
        work_defer(session->core->loop, on_no_channel, gate);
        return;
    }
    gate->channel_fd = pair[0];
    struct buffer message = {0};
    wire_begin(&message, INIT_OPEN_GATE, 0);
    (void)guest_ask(&session->guest, &message, &(struct wire_fds){{pair[1]}, 1}, on_doors, gate);
}

void gate_announce_change(struct session *session)
{
    const struct gates *gates = &session->core->gates;
    for (size_t i = 0; i < gates->server_count && gate_is_open(session); i++)
        if (gates->servers[i].on_change)
            gates->servers[i].on_change(session->gate->states[i]);
}

void gate_close(struct session *session)
{
    struct gate *gate = take_ptr(&session->gate);
    if (!gate)
        return;
    bool was_open = gate->phase == GATE_OPEN;
    gate->phase = GATE_CLOSED;
    if (!was_open)
        return;
    const struct gates *gates = &session->core->gates;
    for (size_t i = 0; i < gates->server_count; i++)
        gates->servers[i].close(gate->states[i]);
    free_gate(gate);
}
