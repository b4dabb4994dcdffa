/* Handing a session's services to its init, which runs them from then on. */
#pragma once

#include "../sessions/record.h"

struct services_start;

/* For a running session that has services, once its workdir is there. The callback comes when all
 * are ready, one has failed to get ready, or the session has gone; never before this returns. The
 * session is not idle meanwhile. */
struct services_start *services_start(struct session *session,
                                      void (*on_done)(void *context, const struct error *err),
                                      void *context);

/* For a session that is about to stop, or to be left to the next daemon. The callback, which has
 * not come yet, will not come. */
void services_abandon(struct services_start *start);

/* For an adopted session: the last daemon may have died before it handed them over. */
void services_ensure(struct session *session);
