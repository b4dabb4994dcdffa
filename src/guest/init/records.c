#include "records.h"

#include "hutch/base/memory.h"
#include "tasks.h"

#include <string.h>

/* Every log may have a few kilobytes without asking, which this leaves room for. */
enum { LOG_BUDGET_BYTES = INIT_MAX_LOG_BYTES - INIT_MAX_PROCESSES * CELL_CHANNEL_COUNT * 4096 };

static uint32_t hash_of(const char *id)
{
    uint32_t hash = 0;
    for (; *id; id++)
        hash = hash * 31 + (unsigned char)*id;
    return hash;
}

/* NULL if no record can have that id. */
static uint32_t *find_hash(struct init *init, const char *id)
{
    uint32_t hash = hash_of(id);
    for (size_t i = 0; i < init->process_count; i++)
        if (init->id_hashes[i] == hash)
            return &init->id_hashes[i];
    return NULL;
}

struct process *process_find(struct init *init, const char *id)
{
    if (!find_hash(init, id))
        return NULL;
    list_each (link, &init->processes) {
        struct process *process = container_of(link, struct process, link);
        if (strcmp(process->id, id) == 0)
            return process;
    }
    return NULL;
}

void records_drop(struct init *init, struct process *process)
{
    if (process->cell)
        cells_release(&init->cells, process->cell);
    watch_close(&process->failure_pipe);
    watch_close(&process->cell_events);
    input_close(init, &process->input);
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        output_free(init, &process->output[channel]);
    list_remove(&process->link);
    list_remove(&process->active);
    uint32_t *hash = find_hash(init, process->id);
    if (hash)
        *hash = init->id_hashes[init->process_count - 1];
    init->process_count--;
    free(process->failure);
    free(process->turn);
    task_free(process->task);
    free(process);
}

/* Nobody waits on a finished process, so no waiter is left pointing at it. A driver drops its
 * own record, after its turn has read the last output. */
static bool drop_first(struct init *init, bool with_output, uint32_t spared)
{
    list_each (link, &init->processes) {
        struct process *process = container_of(link, struct process, link);
        bool has_output = process->output[CHANNEL_STDOUT].log.capacity ||
                          process->output[CHANNEL_STDERR].log.capacity ||
                          process->output[CHANNEL_RESULTS].log.capacity;
        if (process->phase == PHASE_FINISHED && !process->drives && !process->is_for_service &&
            !(process->flags & spared) && (has_output || !with_output)) {
            records_drop(init, process);
            return true;
        }
    }
    return false;
}

static bool drop_oldest(struct init *init, bool with_output)
{
    return drop_first(init, with_output, SPAWN_HOLD | SPAWN_LISTED) ||
           drop_first(init, with_output, SPAWN_HOLD);
}

bool process_make_log_room(struct init *init, size_t size)
{
    while (init->log_bytes + size > LOG_BUDGET_BYTES)
        if (!drop_oldest(init, true))
            return false;
    return true;
}

struct process *records_add(struct init *init, const char *id, struct error *err)
{
    if (init->process_count == INIT_MAX_PROCESSES && !drop_oldest(init, false)) {
        (void)error_hint(err,
                         error_refuse(err, ERROR_QUOTA_EXCEEDED,
                                      "the session already runs %d commands, cells and file calls",
                                      INIT_MAX_PROCESSES),
                         "Wait for some to end.");
        return NULL;
    }
    struct process *process = memory_alloc(sizeof(*process));
    (void)memccpy(process->id, id, '\0', sizeof(process->id) - 1);
    process->phase = PHASE_STARTING;
    process->failure_pipe.fd = process->cell_events.fd = -1;
    input_init(&process->input);
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        process->output[channel].pipe.fd = process->output[channel].child_fd = -1;
    process->timeout_at_us = process->cpu_check_at_us = NEVER;
    process->kill_at_us = process->abandon_at_us = NEVER;
    list_append(&init->processes, &process->link);
    list_append(&init->active, &process->active);
    init->id_hashes[init->process_count++] = hash_of(process->id);
    return process;
}
