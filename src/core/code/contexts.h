/* The session's record of its contexts. Init forgets them when the session stops, and this is how
 * the next cell can still be told that state was lost. */
#pragma once

#include "request.h"

int contexts_check_room(const struct session *session, const char *name, struct error *err);

/* Where its interpreter starts. */
const char *contexts_workdir(const struct session *session, const char *name);

/* For a cell that is being sent. A new context is recorded as that cell's, until something has run
 * in it. Returns whether the context has held state. */
bool contexts_claim(struct session *session, const struct code_target *target, const char *cell_id);

/* For a context that has run something. */
void contexts_confirm(struct session *session, const struct code_target *target);

/* For a cell that is over. If the context is still that cell's, it is forgotten. */
void contexts_let_go(struct session *session, const char *name, const char *cell_id);
