/* The images that sessions can run on, besides `host`. */
#pragma once

#include "../state.h"

/* Finds an image by its name or digest, and gives what a session keeps of it: an object that never
 * changes, with
 *   digest          "sha256:..."
 *   id              of its tree, for the launcher
 *   user, workdir   a session's defaults. The directory is there, and that user can enter it
 *   env             its variables
 * One that is missing is ERROR_NOT_FOUND. */
int images_find(struct core *core, const char *name_or_digest, json_t **facts, struct error *err);
