/* A session's services, in the order in which they start. They need no daemon once they are given.
 */
#pragma once

#include "init.h"

/* INIT_START_SERVICES. Borrows the file, and answers the tag later unless it is 0. */
int services_start(struct init *init, int file_fd, uint32_t tag, struct error *err);

/* For an init that has services. Runs after every event, and returns the next deadline. */
uint64_t services_advance(struct init *init);

/* Takes the length of a pause off their clock. */
void services_skip_time(struct init *init, uint64_t length_us);

/* The connection that waited for an answer has gone. */
void services_abandon(struct init *init);

void services_put(const struct init *init, struct buffer *message);
