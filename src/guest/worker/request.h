/* The one request that a worker serves, and its line to the loop. The loop is trusted, so a field
 * that is missing reads as empty and fails as any other bad value would. */
#pragma once

#include "hutch/wire/worker.h"

#include <time.h>

struct request {
    struct wire_reader fields; /* Those that follow the common ones. */
    const char *workdir;
    bool allow_protected;
    bool in_volume;
    bool detailed;
    struct buffer result; /* Fields that have not been sent yet. */
};

/* From now on SIGTERM cancels the request instead of ending the process. */
void request_catch_signals(void);

/* Every loop that can last must ask, and clean up as after any other failure. */
bool request_cancelled(void);

/* Waits until `fd` can be read, and returns 1, or 0 after the timeout, which may be NULL. Gives
 * -ECANCELED however shortly before the wait the request was cancelled. */
int request_await(int fd, const struct timespec *timeout);

/* The same, but a message from the loop also ends the wait: it is taken, and 2 is returned. */
int request_await_or_message(int fd, const struct timespec *timeout);

/* Waits for a message. The first stays valid for good, and a later one until the next call. */
int request_receive(struct wire_reader *message);

/* The fields that were too many for a message, and came as a file on standard input. */
int request_map_input(struct wire_reader *fields, struct error *err);

int request_send_ready(uint64_t size_bytes);

/* Sends the result so far once it fills a message, so that a large one takes no memory here. */
int request_drain(struct request *request);

/* Sends the rest of the result and WIRE_OK. */
int request_succeed(struct request *request);
