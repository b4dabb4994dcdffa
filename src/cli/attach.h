/* The client's side of a process's WebSocket, between it and our own standard streams. */
#pragma once

#include "client.h"

enum { DETACH_KEY = 0x1d }; /* Ctrl-] */

/* Runs until the process ends, when it sets `result` to its record, or until the detach key is
 * typed, when it sets NULL. A terminal of ours is raw meanwhile, and its size is passed on. */
int attach_run(struct client *client, const char *session, const char *id, json_t **result,
               struct error *err);

/* {rows, cols} of our terminal, or {} without one. */
json_t *attach_window_size(void);
