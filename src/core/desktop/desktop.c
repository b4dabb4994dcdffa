#include "hutch/core/desktop.h"

#include "../sessions/record.h"
#include "hutch/core/audit.h"
#include "hutch/core/ports.h"

bool desktop_is_present(const struct session *session)
{
    return session->spec.has_desktop;
}

int desktop_check(const struct session *session, struct error *err)
{
    if (desktop_is_present(session))
        return 0;
    return error_hint(err,
                      error_refuse(err, ERROR_UNSUPPORTED,
                                   "the session has no desktop, since its template \"%s\" has none",
                                   session->spec.template),
                      "Create a session with {\"template\": \"desktop\"}.");
}

bool desktop_may_control(const struct actor *actor)
{
    struct error ignored;
    return auth_permit_in_session(actor, ACCESS_WORK, &ignored) == 0;
}

int desktop_check_room(const struct session *session, const struct actor *actor, struct error *err)
{
    if (session->port_connections < PORT_MAX_CONNECTIONS / 2 || desktop_may_control(actor))
        return 0;
    return error_refuse(err, ERROR_QUOTA_EXCEEDED,
                        "the session has %d connections to its ports or more, and the rest are not "
                        "for viewers",
                        PORT_MAX_CONNECTIONS / 2);
}

void desktop_note_connection(struct session *session, const struct actor *actor,
                             const char *protocol)
{
    audit_record(session->core,
                 (struct event){"desktop.connected", actor, session->tenant, session->id,
                                json_pack("{ss sb}", "protocol", protocol, "view_only",
                                          !desktop_may_control(actor))});
}
