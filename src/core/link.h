/* A message socket on the loop. The peer may be hostile. */
#pragma once

#include "hutch/wire/message.h"

#include <uv.h>

struct link;

struct link_events {
    /* `fds` is NULL unless `takes_fds`. What the callback leaves in it is closed. */
    void (*on_message)(void *context, struct wire_reader *message, struct wire_fds *fds);
    /* The peer has gone (-EPIPE), broken the format, or stopped reading. Nothing follows, and the
     * link must still be closed. */
    void (*on_end)(void *context, int rc);
    bool takes_fds;
};

/* Takes the socket. The link does not keep the loop running. */
struct link *link_open(uv_loop_t *loop, int fd, const struct link_events *events, void *context);

/* A link to one end of a new socket pair. Returns the other end, which blocks. */
int link_open_pair(uv_loop_t *loop, const struct link_events *events, void *context,
                   struct link **link);

void link_hand_over(struct link *link, const struct link_events *events, void *context);

/* Takes the message and the descriptors, which may be NULL. A failure comes later, as on_end. */
void link_send(struct link *link, struct buffer *message, struct wire_fds *fds);

/* No event follows. Accepts NULL. */
void link_close(struct link *link);
