/* What a watch that is polled needs of one that streams. */
#pragma once

#include "hutch/core/files.h"

/* For a detailed watch. An event of the type "caught_up" will follow those of all changes so far.
 */
void files_watch_ask(struct files_watch *watch);
