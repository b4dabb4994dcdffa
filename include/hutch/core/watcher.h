/* Watches that are polled. Between polls their events wait in the session, as those of any watch
 * that is not read do. One lasts until it is removed, or its session or the daemon ends. */
#pragma once

#include "hutch/core/session.h"

enum { WATCHER_MAX_IN_A_SESSION = 32 };

/* `request` is as for a detailed files_watch_start(). The callback gets {id}, once every later
 * change will be seen. */
int watcher_create(struct session *session, const json_t *request, struct json_callback callback,
                   struct error *err);

/* The callback gets an array of the events of all changes since the last poll, or of as many as
 * one reply holds. It may run before this returns. A watch that has failed gives its last events,
 * and from then on its failure. */
int watcher_poll(struct session *session, const char *id, struct json_callback callback,
                 struct error *err);

int watcher_remove(struct session *session, const char *id, struct error *err);

/* For the core, when the session has ended. */
void watchers_end(struct session *session);
