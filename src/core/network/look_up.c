/* What a session is told when it looks a name up. */
#include "gate_state.h"

#include "hutch/base/clock.h"
#include "hutch/core/audit.h"
#include "hutch/core/rules.h"
#include "hutch/wire/etc.h"

#include <errno.h>
#include <string.h>

/* A client asks for each kind of address, and may ask again. That is one refusal. */
enum { SAME_REFUSAL_MS = 1000 };

static bool is_in_zone(const char *name, const char *zone)
{
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, zone) == 0;
}

static int refuse(struct session *session, const char *name, const char *reason, int rc)
{
    const struct gate_denial *last = gate_recall_denial(session, 0);
    bool is_repeat = last && strcmp(last->destination, name) == 0 &&
                     clock_wall_ms() - session->gate->look_up_refused_at_ms < SAME_REFUSAL_MS;
    gate_note_denial(session, name, reason);
    if (is_repeat || !session->tenant[0])
        return rc;
    session->gate->look_up_refused_at_ms = clock_wall_ms();
    audit_record_refusal(session->core,
                         (struct event){"network.denied", NULL, session->tenant, session->id,
                                        json_pack("{ss ss ss}", "destination", name, "via", "dns",
                                                  "reason", reason)});
    return rc;
}

int gate_look_up(struct session *session, const char *name, struct in_addr *address)
{
    struct host host;
    if (host_parse(name, strlen(name), &host) || !host.name[0])
        return refuse(session, "a malformed name", "it is no host name", -ENOENT);
    /* Servers ask for their clients' names unbidden, which is no attempt to get out. */
    if (is_in_zone(host.name, "arpa") && !address)
        return -ENOENT;
    bool is_own = is_in_zone(host.name, "localhost") || strcmp(host.name, ETC_HOSTNAME) == 0;
    if (!is_own && !rules_allow_name(rules_of_session(session), host.name, RULES_ANY_PORT))
        return refuse(session, host.name, "no network rule allows it", -ENOENT);
    if (!address)
        return 0;
    uint32_t number = INADDR_LOOPBACK;
    int rc = is_own ? 0 : stand_ins_assign(&session->gate->stand_ins, host.name, &number);
    if (rc < 0)
        return refuse(session, host.name,
                      "the session has looked up all the names that it may until it is stopped",
                      rc);
    address->s_addr = htonl(number);
    return 0;
}
