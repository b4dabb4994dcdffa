/* From a JSON-RPC message to its method's handler. */
#pragma once

#include "exchange.h"

/* Lends the message's id, or gives NULL if it has none that an answer could repeat. */
json_t *mcp_message_id(const json_t *message);

/* The message is the exchange's body, or a part of it, and may be any JSON. */
void mcp_message_serve(struct mcp_exchange *exchange, json_t *message);
