/* What the verbs that bring an image share. */
#pragma once

#include "client.h"
#include "options.h"

/* Fails if the daemon is out of reach or refuses the key or name, so no long work is in vain. */
int images_check(struct client *client, const char *name, struct error *err);

/* Gives the daemon a directory that is an OCI layout, and prints the outcome. */
int images_send_layout(struct client *client, const struct arguments *arguments, const char *name,
                       const char *layout, struct error *err);

/* Prints the `digest` of an image, or with --json all of it. */
int images_report(const struct arguments *arguments, const json_t *image, struct error *err);
