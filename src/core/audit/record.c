/* Putting events in the queue. */
#include "hutch/base/clock.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/data/text.h"
#include "log.h"

#include <string.h>

/* One call's events are queued at once, and those of a run's 1,000 files can take 24 MiB, so a log
 * that is being written has far more room than one that is stuck. */
enum { MAX_QUEUED_BYTES = 128 * 1024 * 1024, MAX_STUCK_BYTES = 8 * 1024 * 1024 };

static void copy_text(char *to, size_t size, const char *text)
{
    size_t length = text ? strnlen(text, size - 1) : 0;
    if (length)
        memcpy(to, text, length);
    to[length] = '\0';
}

static void enqueue(struct audit *audit, const struct event *event,
                    json_t *(*describe)(const void *facts), const void *facts, size_t size)
{
    struct audit_entry *entry = memory_alloc(sizeof(*entry) + size);
    entry->size_bytes = sizeof(*entry) + size;
    entry->time_ms = clock_wall_ms();
    copy_text(entry->type, sizeof(entry->type), event->type);
    if (event->actor)
        entry->actor = *event->actor;
    if (event->tenant)
        copy_text(entry->actor.tenant, sizeof(entry->actor.tenant), event->tenant);
    copy_text(entry->actor.session_id, sizeof(entry->actor.session_id), event->session_id);
    entry->describe = describe;
    memcpy(entry->facts, facts, size);
    list_append(&audit->queue, &entry->link);
    audit->queued_bytes += entry->size_bytes;
    audit->queued_count++;
    audit_write_soon(audit);
}

/* Once one is dropped, all are until a batch has been written, so the gap has one place. */
static bool admit(struct audit *audit)
{
    size_t most = audit->failing ? MAX_STUCK_BYTES : MAX_QUEUED_BYTES;
    if (!audit->gap.count && audit->queued_bytes < most)
        return true;
    audit->gap.until_ms = clock_wall_ms();
    audit->dropped_count++;
    if (!audit->gap.count++) {
        audit->gap.from_ms = audit->gap.until_ms;
        log_error("the audit log's queue is full, so events are counted and dropped");
    }
    return false;
}

static json_t *parse_data(const void *text)
{
    return json_loads(text, JSON_ALLOW_NUL, NULL);
}

/* As text, since the caller may go on to change values that the data shares. */
static void enqueue_data(struct audit *audit, struct event event)
{
    json_auto_t *data = event.data ? event.data : json_object();
    auto_buffer struct buffer text = {0};
    text_dump(data, &text);
    enqueue(audit, &event, parse_data, text.data, text.size + 1);
}

void audit_close_gap(struct audit *audit)
{
    if (!audit->gap.count)
        return;
    json_t *data =
        json_pack("{sI so so}", "count", (json_int_t)audit->gap.count, "from",
                  text_time(audit->gap.from_ms), "until", text_time(audit->gap.until_ms));
    audit->gap.count = 0;
    enqueue_data(audit, (struct event){"audit.gap", .data = data});
}

void audit_insist(struct audit *audit, struct event event)
{
    if (admit(audit))
        enqueue_data(audit, event);
    else
        json_decref(event.data);
}

void audit_record(struct core *core, struct event event)
{
    if (core->audit->enabled)
        audit_insist(core->audit, event);
    else
        json_decref(event.data);
}

void audit_record_facts(struct core *core, struct event event,
                        json_t *(*describe)(const void *facts), const void *facts, size_t size)
{
    if (core->audit->enabled && admit(core->audit))
        enqueue(core->audit, &event, describe, facts, size);
}
