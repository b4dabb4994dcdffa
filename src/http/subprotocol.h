/* hutch's own entries in Sec-WebSocket-Protocol, the only header that a browser lets a page set on
 * a WebSocket: "hutch.key.KEY" carries a key, and "hutch" is there to be chosen, since a browser
 * insists that one entry is, and the key must not be repeated. */
#pragma once

#include "request.h"

/* Takes those entries out of the headers, so that nothing that passes headers on can pass a key. */
void http_subprotocol_extract(struct http_head *head);

/* Chooses "hutch" if it was offered and the answer has no other choice. */
void http_subprotocol_choose(struct http_request *request);
