/* The contexts that keep the state of code. A cell, which is started as a command is, makes its
 * context. These calls are queries, like those on a process, with a context's name for the id. */
#pragma once

#include "hutch/core/process.h"

extern const struct field context_list_fields[];

/* context_list() takes no name. */
process_call context_list, context_interrupt, context_delete;
/* Ends it as context_delete() does, but keeps what it is defined as, for its next cell. */
process_call context_restart;

/* Makes a context ahead of its first cell. Its interpreter always starts in `workdir`, which is
 * absolute. The name is new, and it and the language have passed code_fields. */
int context_define(struct session *session, const char *name, const char *language,
                   const char *workdir, struct error *err);
/* Takes that back without asking the session, which context_delete() would resume. */
void context_undefine(struct session *session, const char *name);

/* {name: {language, workdir}}, oldest first, without asking the session. */
json_t *context_definitions(const struct session *session);
