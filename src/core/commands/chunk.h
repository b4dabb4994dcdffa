/* Reading a process's output from init. */
#pragma once

#include "../sessions/guest.h"

struct chunk {
    uint64_t offset;
    bool closed;
    const char *data;
    size_t size;
};

struct guest_call *chunk_ask(struct guest *guest, const struct read_request *request,
                             void (*on_answer)(void *context, struct wire_reader *answer,
                                               const struct error *err),
                             void *context);

/* An answer that goes backwards fails the reader, and reads as the end. */
struct chunk chunk_get(struct wire_reader *answer, uint64_t asked_offset);
