/* A session's desktop. Its template promises an X display, a VNC server and a Chromium, and its
 * services keep that promise or not: all that comes from them is hostile. */
#pragma once

#include "hutch/core/session.h"

enum { DESKTOP_VNC_PORT = 5900, DESKTOP_CDP_PORT = 9222 };

extern const struct field desktop_action_fields[];

bool desktop_is_present(const struct session *session);

/* ERROR_UNSUPPORTED, with the remedy, if the session has none. */
int desktop_check(const struct session *session, struct error *err);

/* Whether the actor may do more than look. */
bool desktop_may_control(const struct actor *actor);

/* Those who only look get no more than half of the session's connections. */
int desktop_check_room(const struct session *session, const struct actor *actor, struct error *err);

/* Records that the actor has connected by `protocol`. */
void desktop_note_connection(struct session *session, const struct actor *actor,
                             const char *protocol);

/* For a checked request. It cannot be cancelled, since a key or a button might stay down. */
int desktop_act(struct session *session, const struct actor *actor, const json_t *request,
                struct json_callback callback, struct error *err);
