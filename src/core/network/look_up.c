/* What a session is told when it looks a name up. */
#include "gate_state.h"

#include "hutch/base/clock.h"
#include "hutch/core/rules.h"
#include "hutch/wire/etc.h"

#include <errno.h>
#include <string.h>

/* A client asks for each kind of address, and may ask again. That is one refusal. */
enum { SAME_REFUSAL_MS = 1000 };

static bool is_in_zone(const char *name, const char *zone)
{
    size_t size = strlen(name);
    size_t tail = strlen(zone);
    return size >= tail && strcmp(name + size - tail, zone) == 0 &&
           (size == tail || name[size - tail - 1] == '.');
}

/* `name` is NULL if it is malformed. */
static int refuse(struct session *session, const char *name)
{
    struct gate *gate = session->gate;
    const struct gates *gates = &session->core->gates;
    const char *shown = name ? name : "a malformed name";
    const struct gate_denial *last = gate_recall_denial(session, 0);
    bool is_repeat = last && strcmp(last->destination, shown) == 0 &&
                     clock_wall_ms() - gate->look_up_refused_at_ms < SAME_REFUSAL_MS;
    gate_note_denial(session, shown, "no network rule allows it");
    if (is_repeat)
        return -ENOENT;
    gate->look_up_refused_at_ms = clock_wall_ms();
    for (size_t i = 0; i < gates->server_count; i++)
        if (gates->servers[i].on_name_refused)
            gates->servers[i].on_name_refused(gate->states[i], name);
    return -ENOENT;
}

int gate_look_up(struct session *session, const char *name, struct in_addr *address)
{
    struct host host;
    if (host_parse(name, strlen(name), &host) || !host.name[0])
        return refuse(session, NULL);
    /* Servers ask for their clients' names unbidden, and apt for _http._tcp.NAME. Neither is an
     * attempt to get out. */
    bool is_reverse = is_in_zone(host.name, "in-addr.arpa") || is_in_zone(host.name, "ip6.arpa");
    if ((is_reverse || host.name[0] == '_') && !address)
        return -ENOENT;
    bool is_own = is_in_zone(host.name, "localhost") || strcmp(host.name, ETC_HOSTNAME) == 0;
    if (!is_own && !rules_allow_name(rules_of_session(session), host.name, RULES_ANY_PORT))
        return refuse(session, host.name);
    if (!address)
        return 0;
    uint32_t number = INADDR_LOOPBACK;
    int rc = is_own ? 0 : stand_ins_assign(&session->gate->stand_ins, host.name, &number);
    if (rc == -ENOSPC)
        gate_note_denial(session, host.name,
                         "the session can look up no more names until it is stopped and resumed");
    if (rc == 0)
        address->s_addr = htonl(number);
    return rc;
}
