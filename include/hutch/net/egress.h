/* Egress: the proxy and the transparent relay, which carry a session's connections to where its
 * rules allow. */
#pragma once

#include "hutch/core/core.h"

struct egress;

enum { EGRESS_MAX_CREDENTIAL_BYTES = 4096 };

/* The configuration's keys that are egress's. */
extern const struct field egress_config_fields[];

/* Puts the text of the upstream proxy's credentials file into its part of the configuration. */
int egress_take_credentials(json_t *upstream, const char *text, size_t size, struct error *err);

/* Serves every gate from now on. No session can reach `listener_fd`, which is only looked at. */
struct egress *egress_open(struct core *core, int listener_fd, const json_t *config);

/* Connections that are open keep their way. */
void egress_configure(struct egress *egress, const json_t *config);
