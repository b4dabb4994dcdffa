/* What a client that may only look sends to a VNC server (RFC 6143), without its input. The client
 * is hostile. Only what is known to change nothing for others passes. */
#pragma once

#include "hutch/base/buffer.h"

#include <stdbool.h>

/* All zeroes is the start of a connection. */
struct rfb_filter {
    enum { RFB_VERSION, RFB_SECURITY, RFB_INIT, RFB_MESSAGES } phase;
    unsigned char head[12]; /* As much of a message as tells its size. */
    size_t head_size;
    size_t rest_bytes; /* Of the message whose head has been read. */
    bool passes;
};

/* Appends what may pass to `out`. False if the bytes cannot be followed, which must end the
 * connection. */
bool rfb_filter_feed(struct rfb_filter *filter, const char *data, size_t size, struct buffer *out);
