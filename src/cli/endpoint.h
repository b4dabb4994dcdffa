/* Which daemon to talk to, and with which key. A key that was read from a state directory goes
 * only to the socket in that directory. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

#include <stdbool.h>

#define DEFAULT_STATE_DIR "/var/lib/hutch"

struct endpoint {
    char *name;        /* For messages. */
    char *url;         /* With no slash at its end. */
    char *socket_path; /* NULL unless the daemon is local. */
    int state_fd;      /* Negative unless the daemon is local. */
    bool direct;       /* No proxy may stand between. */
    struct buffer key;
};

/* `state_dir` is the option, or NULL. Even after a failure, endpoint_free() is needed. */
int endpoint_find(struct endpoint *endpoint, const char *state_dir, struct error *err);
void endpoint_free(struct endpoint *endpoint);

/* Describes a failure to reach the daemon. */
int endpoint_unreachable(const struct endpoint *endpoint, const char *cause, struct error *err);
