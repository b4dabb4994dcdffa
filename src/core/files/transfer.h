/* What the other file calls need of a transfer. */
#pragma once

#include "change.h"
#include "hutch/wire/message.h"

/* A session can stop its worker, and a client that is held back cannot be seen to leave. */
enum { FILES_STALL_S = 120 };

struct files_transfer_kind {
    json_t *(*convert)(struct wire_reader *result); /* Only an upload has a result. */
    bool is_sized;     /* A download that is whole by its count, and not by the worker's word. */
    uint32_t stall_s;  /* How long the pipe may stand still; 0 for ever. */
    uint32_t commit_s; /* How long the worker may take after an upload's last byte. */
    uint32_t grace_ms;
    size_t max_result_bytes; /* For a result that is more than an entry. */
};

/* Sends `message` to a new worker, which runs as the `user` in `request`. */
int files_transfer_start(struct session *session, const json_t *request, struct buffer *message,
                         const struct files_transfer_kind *kind,
                         const struct files_transfer_events *events, void *context,
                         struct files_transfer **started, struct error *err);

/* Takes the change that an upload makes. */
void files_transfer_audit(struct files_transfer *transfer, struct files_change *change);

/* Takes a message for the worker. Harmless once that has gone. */
void files_transfer_send(struct files_transfer *transfer, struct buffer *message);

/* The part of a sized download that its worker was asked for. */
void files_transfer_set_range(struct files_transfer *transfer, struct range range);

/* Fits the pipe to the bytes that will pass through it. */
void files_transfer_expect_size(const struct files_transfer *transfer, uint64_t size_bytes);

/* A download of the events in hutch/wire/worker.h, which may be silent for any time. */
int files_transfer_watch(struct session *session, const json_t *request,
                         const struct files_transfer_events *events, void *context,
                         struct files_transfer **transfer, struct error *err);

/* Why files_read() gave -EIO, for a download of no known size. */
const struct error *files_transfer_failure(const struct files_transfer *transfer);
