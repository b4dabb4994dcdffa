/* WebSockets to a session's screen and browser. The servers there are hostile. */
#pragma once

#include "hutch/net/proxy.h"

/* Each is as proxy_start(). */
typedef int desktop_socket_fn(struct http_request *request, struct session *session,
                              const struct actor *actor, proxy_end_fn *on_end, void *context,
                              struct error *err);

/* RFB in binary messages. Of one who may only look, no input is passed on. */
desktop_socket_fn vnc_start;

/* The DevTools protocol of the whole browser. */
desktop_socket_fn cdp_start;
