/* The built-in image `host`: a skeleton with a generated /etc and homes. The host's /usr is bound
 * over it in each session. Of the host's /etc it copies only listed files that everyone may read.
 *
 * A layer must not change under a mounted overlay, so when the host's packages change, a new
 * generation is made beside the old one. */
#pragma once

#include "hutch/base/error.h"

/* Gives the path of the current generation, which is made if need be. */
int host_image_get(char **path, struct error *err);

/* Deletes all other generations. No session may be running. */
void host_image_prune(void);
