/* The streamed reply of a command, whose output was asked for in base64, or of a sub-agent. */
#pragma once

#include "client.h"

/* Makes the call, copies the output to ours as it comes, and gives the `result` line. A stream
 * that ends in any other way is a failure. */
int stream_relay(struct client *client, const struct request *request, json_t **result,
                 struct error *err);
