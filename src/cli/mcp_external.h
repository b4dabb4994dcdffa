/* Local files that a session gets at /external. They are read once, so that every session gets the
 * same, and belong to the session's root. */
#pragma once

#include "client.h"

#include <stdbool.h>

#define EXTERNAL_PATH "/external"

/* All zeroes is none. */
struct external {
    json_t *names; /* What is directly in EXTERNAL_PATH. */
    struct buffer archive;
    bool allow_protected;
    char *session; /* The id of the last one that got them. */
};

/* `paths` is an array of files and directories. */
int external_read(struct external *external, const json_t *paths, uint64_t max_bytes,
                  struct error *err);
/* Does nothing if that session has them already. */
int external_give(struct external *external, struct client *client, const char *session,
                  struct error *err);
/* Appends a line for a model's instructions. */
void external_describe(const struct external *external, struct buffer *out);
void external_free(struct external *external);
