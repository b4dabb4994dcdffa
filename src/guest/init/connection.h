/* Init's one connection to a daemon. A new one replaces the old. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"
#include "hutch/base/list.h"
#include "watch.h"

struct connection {
    struct watch listener;
    struct watch socket;
    /* Answers that the socket had no room for. No request is read meanwhile, which bounds them. */
    struct list unsent;
};

int connection_setup(struct init *init);

/* Takes the message. Without a daemon it is dropped. */
void connection_send(struct init *init, struct buffer *message);
void connection_send_ok(struct init *init, uint32_t tag);
void connection_send_error(struct init *init, uint32_t tag, const struct error *err);
