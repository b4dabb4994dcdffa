/* The request line and headers, checked, decoded and copied out of libmicrohttpd, whose own copy
 * goes with the connection while a handler may still be at work. */
#pragma once

#include "hutch/http/server.h"

#include <microhttpd.h>

struct http_head {
    const char *method;
    const char *target;
    const char **segments;
    struct http_parameter *query;
    struct http_parameter *headers;
    char *websocket_key; /* See subprotocol.h, for the next too. */
    bool offers_own_protocol;
    int64_t body_size; /* -1 if it is chunked. */
    bool expects_continue;
    bool old_version; /* HTTP/1.0 */
    const char *defect;
    const char *bad_escape; /* It is the defect, unless there is a worse one. */
    void *storage;
};

/* Always fills `head`; what is wrong with the request is in `defect`. */
void http_head_read(struct http_head *head, struct MHD_Connection *mhd, const char *method,
                    const char *target, const char *version);
const char *http_head_find(const struct http_head *head, const char *name);
void http_head_free(struct http_head *head);
