/* A watch: a download whose bytes are cut into events. */
#include "watch.h"

#include "job.h"
#include "result.h"
#include "transfer.h"

#include "hutch/base/memory.h"

#include <errno.h>

/* The events in this many bytes take well under a millisecond to turn into lines. */
enum { BATCH_BYTES = 4096 };

struct files_watch {
    struct files_transfer *transfer;
    bool detailed;
    struct buffer unread;
};

int files_watch_start(struct session *session, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_watch **watch, struct error *err)
{
    auto_free struct files_watch *started = memory_alloc(sizeof(*started));
    started->detailed = fields_boolean(request, FILES_DETAILED, false);
    int rc = files_transfer_watch(session, request, events, context, &started->transfer, err);
    if (rc == 0)
        *watch = take_ptr(&started);
    return rc;
}

/* An event that cannot be read is taken for one that is not whole yet. */
static void take_events(struct files_watch *watch, json_t *events)
{
    struct buffer *unread = &watch->unread;
    struct wire_reader reader = {.at = unread->data, .left = unread->size};
    size_t used_bytes = 0;
    while (reader.left) {
        json_auto_t *event =
            watch->detailed ? files_result_detailed_event(&reader) : files_result_event(&reader);
        if (reader.failed)
            break;
        (void)json_array_append(events, event);
        used_bytes = unread->size - reader.left;
    }
    buffer_consume(unread, used_bytes);
}

int files_watch_read(struct files_watch *watch, json_t **events, struct error *err)
{
    json_auto_t *taken = json_array();
    while (!json_array_size(taken)) {
        if (watch->unread.size >
            FILES_MAX_ENTRY_BYTES + (watch->detailed ? FILES_MAX_DETAILED_ENTRY_BYTES : 0)) {
            (void)error_refuse(err, ERROR_INTERNAL,
                               "the session's file worker sent a malformed event");
            return -EIO;
        }
        ssize_t got =
            files_read(watch->transfer, buffer_reserve(&watch->unread, BATCH_BYTES), BATCH_BYTES);
        if (got == -EIO)
            *err = *files_transfer_failure(watch->transfer);
        if (got <= 0)
            return (int)got;
        buffer_commit(&watch->unread, (size_t)got);
        take_events(watch, taken);
    }
    *events = take_ptr(&taken);
    return 1;
}

void files_watch_ask(struct files_watch *watch)
{
    struct buffer message = {0};
    wire_begin(&message, WORKER_COMMIT, 0);
    files_transfer_send(watch->transfer, &message);
}

void files_watch_close(struct files_watch *watch)
{
    if (!watch)
        return;
    files_transfer_close(watch->transfer);
    buffer_free(&watch->unread);
    free(watch);
}
