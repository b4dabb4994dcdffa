/* One request to one worker: gathers its result up to a bound, and turns that into JSON. */
#pragma once

#include "change.h"
#include "hutch/core/worker.h"
#include "hutch/wire/worker.h"

#include <limits.h>

enum {
    FILES_TIMEOUT_MS = 10 * 60 * 1000,
    /* A path, a link's target and the small fields. */
    FILES_MAX_ENTRY_BYTES = 2 * PATH_MAX + 256,
    /* Both once more, and metadata, whose framing can outweigh it. */
    FILES_MAX_DETAILED_ENTRY_BYTES = 2 * FILES_MAX_ENTRY_BYTES + 2 * WORKER_MAX_METADATA_BYTES,
};

struct files_plan {
    struct worker_options worker;
    size_t max_result_bytes;
    /* May run on the thread pool. It sets the reader's `failed` for a bad result. NULL for none. */
    json_t *(*convert)(struct wire_reader *result);
    /* For a transfer. Runs at most once, and always before a success. */
    void (*on_ready)(void *context, uint64_t size_bytes);
    files_done_fn *on_done;
    void *context;
};

/* Takes the message and the plan's descriptors, even if it fails. */
int files_job_start(struct session *session, const struct files_plan *plan, struct buffer *message,
                    struct files_job **job, struct error *err);

/* Takes the change, and records it when the job is done or given up. */
void files_job_audit(struct files_job *job, struct files_change *change);

/* Takes the message. Harmless once the worker has gone. */
void files_job_send(struct files_job *job, struct buffer *message);
