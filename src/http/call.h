/* What the client and its calls know of each other. */
#pragma once

#include "hutch/http/client.h"
#include "libcurl.h"

struct http_client {
    CURLM *multi;
    uv_timer_t timer;
    struct trust *trusts;
};

/* A file with these authorities, which the client keeps, or -errno. */
int http_client_trust_fd(struct http_client *client, const char *pem);

/* Frees the call and runs its on_done. */
void http_call_finish(struct http_call *call, CURLcode code);
