#include "chunk.h"

struct guest_call *chunk_ask(struct guest *guest, const struct read_request *request,
                             void (*on_answer)(void *context, struct wire_reader *answer,
                                               const struct error *err),
                             void *context)
{
    struct buffer message = {0};
    wire_begin(&message, INIT_READ, 0);
    init_put_read(&message, request);
    return guest_ask(guest, &message, NULL, on_answer, context);
}

struct chunk chunk_get(struct wire_reader *answer, uint64_t asked_offset)
{
    struct chunk chunk = {.offset = wire_get_u64(answer)};
    chunk.closed = wire_get_u32(answer);
    chunk.data = wire_get_bytes(answer, &chunk.size);
    if (chunk.offset < asked_offset || chunk.offset > INT64_MAX - WIRE_MAX_MESSAGE_BYTES)
        answer->failed = true;
    return answer->failed ? (struct chunk){asked_offset, true, "", 0} : chunk;
}
