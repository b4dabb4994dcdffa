/* Carries a client's messages to the daemon, many at a time, and sees to it that each request gets
 * one answer, unless it is cancelled. */
#pragma once

#include "mcp_external.h"
#include "mcp_post.h"

#include "hutch/base/list.h"

struct bridge {
    struct mcp_route route;
    struct external external;
    struct buffer output; /* Whole lines, for the client. */
    CURLM *multi;
    struct list calls;
    size_t call_count;
    bool is_initializing; /* What follows needs the revision that the answer will name. */
    bool has_worked;
    bool has_failed;
};

/* For a bridge whose route is filled in. */
void bridge_open(struct bridge *bridge);
/* Cancels what is under way, and closes the connection. */
void bridge_close(struct bridge *bridge);

void bridge_take_line(struct bridge *bridge, const char *line, size_t size);
/* Answers a line that was too long to hold. */
void bridge_refuse_line(struct bridge *bridge);
/* Does what the transfers are ready for. */
void bridge_advance(struct bridge *bridge);
