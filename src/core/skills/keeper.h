/* Changes to the content of skills take turns on the thread pool. So content that was found to be
 * there is not removed before its version is in the catalog. */
#pragma once

#include "catalog.h"

/* As work_start(). */
void keeper_run(struct core *core, void (*run)(void *context), void (*on_done)(void *context),
                void *context);

/* Has that content removed, unless a version has it by then. */
void keeper_doubt(struct core *core, const char *digest);

/* After a change to the catalog. Clears away what is no longer needed, now and as sessions end. */
void keeper_tidy(struct core *core);
