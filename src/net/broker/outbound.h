/* The request that an upstream gets: the session's, less what is not its to say, plus the secret.
 */
#pragma once

#include "hutch/http/server.h"
#include "scrub.h"

#include <jansson.h>

enum outbound_body {
    OUTBOUND_AS_IT_COMES,
    OUTBOUND_GATHERED,  /* Its hash is signed, so all of it must come first. */
    OUTBOUND_BARE_DATA, /* These two go through aws_chunks_feed(). */
    OUTBOUND_BARE_CHUNKS,
};

struct outbound {
    const json_t *upstream;
    const struct http_request *request;
    struct buffer path; /* At the upstream. */
    struct buffer url;  /* Set by outbound_seal(). */
    json_t *headers;    /* Any bytes, by their names in lower case. */
    enum outbound_body body;
    int64_t body_size; /* -1 if it is not known. */
};

/* Borrows the upstream and the request. `path` is what follows the upstream's name. It needs
 * outbound_free() even if it fails. */
int outbound_make(struct outbound *outbound, const json_t *upstream,
                  const struct http_request *request, const char *path, struct error *err);

/* Adds the secret, and tells `scrub` the forms that it has. `body` is read if it was gathered. */
void outbound_seal(struct outbound *outbound, const struct buffer *body, struct scrub *scrub);

void outbound_free(struct outbound *outbound);
