/* What the servers and the rest of the core ask of a gate. */
#include "gate_state.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/socket.h"
#include "hutch/core/work.h"
#include "hutch/wire/etc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Some programs read only one spelling. */
static const char *const proxy_names[] = {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"};
static const char own_hosts[] =
    "localhost,.localhost," ETC_HOSTNAME ",127.0.0.1,127.0.0.0/8,0.0.0.0,198.18.0.1,::1";

json_t *gate_variables(const struct session *session)
{
    if (!gate_is_needed(&session->spec))
        return NULL;
    json_t *variables = json_object();
    if (json_array_size(session->spec.allow)) {
        json_auto_t *proxy = json_sprintf("http://127.0.0.1:%d", GATE_PROXY_PORT);
        for (size_t i = 0; i < COUNT_OF(proxy_names); i++)
            (void)json_object_set(variables, proxy_names[i], proxy);
        (void)json_object_set_new(variables, "NO_PROXY", json_string(own_hosts));
        (void)json_object_set_new(variables, "no_proxy", json_string(own_hosts));
    }
    const struct gates *gates = &session->core->gates;
    for (size_t i = 0; i < gates->server_count; i++)
        if (gates->servers[i].add_variables)
            gates->servers[i].add_variables(gates->servers[i].context, session, variables);
    return variables;
}

bool gate_is_door_port(unsigned port)
{
    for (int door = 0; door < GATE_DOOR_COUNT; door++)
        if (gate_sockets[door].port == port)
            return true;
    return false;
}

static void on_breach(void *context)
{
    struct session *session = context;
    if (gate_is_open(session) && session->guest.link)
        session->guest.on_lost(&session->guest, "its init has tampered with a listener");
    session_release(session);
}

int gate_accept(struct session *session, int door_fd)
{
    int fd = socket_accept_shared(door_fd);
    if (fd != -EINTR && fd != -EINVAL)
        return fd;
    /* Not now, since that closes the server that is calling. */
    work_defer(session->core->loop, on_breach, session_hold(session));
    return -EAGAIN;
}

void gate_note_denial(struct session *session, const char *destination, const char *reason)
{
    struct gate *gate = session->gate;
    if (!gate)
        return;
    struct gate_denial denial = {.at_ms = clock_wall_ms()};
    (void)snprintf(denial.destination, sizeof(denial.destination), "%s", destination);
    (void)snprintf(denial.reason, sizeof(denial.reason), "%s", reason);
    size_t at = 0;
    while (at < gate->denial_count &&
           strcmp(gate->denials[at].destination, denial.destination) != 0)
        at++;
    if (at == GATE_DENIALS_KEPT)
        at--;
    else if (at == gate->denial_count)
        gate->denial_count++;
    memmove(gate->denials + 1, gate->denials, at * sizeof(denial));
    gate->denials[0] = denial;
}

const struct gate_denial *gate_recall_denial(const struct session *session, size_t index)
{
    const struct gate *gate = session->gate;
    return gate && index < gate->denial_count ? &gate->denials[index] : NULL;
}

bool gate_is_stand_in(struct in_addr address)
{
    return ntohl(address.s_addr) - GATE_RANGE_START < GATE_RANGE_SIZE;
}

const char *gate_name_of(const struct session *session, struct in_addr address)
{
    return session->gate ? stand_ins_find(&session->gate->stand_ins, ntohl(address.s_addr)) : NULL;
}
