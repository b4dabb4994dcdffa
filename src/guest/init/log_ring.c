#include "log_ring.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <string.h>

enum { FIRST_CAPACITY = 1024 };

static size_t head_size(const struct log_ring *log)
{
    return number_min(log->head_bytes, log->capacity / 2);
}

static size_t position(const struct log_ring *log, uint64_t offset)
{
    size_t head = head_size(log);
    return offset < head ? offset : head + (offset - head) % (log->capacity - head);
}

size_t log_ring_wanted(const struct log_ring *log, size_t size)
{
    if (log->total_bytes > log->capacity)
        return log->capacity;
    size_t most = number_max(log->head_bytes + log->tail_bytes, FIRST_CAPACITY);
    size_t wanted = number_max(log->capacity, FIRST_CAPACITY);
    while (wanted < most && wanted < log->total_bytes + size)
        wanted *= 2;
    return number_min(wanted, most);
}

void log_ring_grow(struct log_ring *log, size_t capacity)
{
    log->data = memory_resize(log->data, capacity, 1);
    log->capacity = capacity;
}

size_t log_ring_room(const struct log_ring *log, uint64_t offset)
{
    size_t head = head_size(log);
    uint64_t end = number_max(number_min(offset, log->total_bytes), head) + (log->capacity - head);
    return end > log->total_bytes ? end - log->total_bytes : 0;
}

void log_ring_append(struct log_ring *log, const char *data, size_t size)
{
    while (size) {
        size_t at = position(log, log->total_bytes);
        size_t step = number_min(size, log->capacity - at);
        memcpy(log->data + at, data, step);
        log->total_bytes += step;
        data += step;
        size -= step;
    }
}

const char *log_ring_read(const struct log_ring *log, uint64_t *offset, size_t *size)
{
    *size = 0;
    if (*offset >= log->total_bytes)
        return "";
    size_t head = head_size(log);
    uint64_t end = log->total_bytes;
    if (log->total_bytes > log->capacity && *offset < head)
        end = head;
    else if (log->total_bytes > log->capacity)
        *offset = number_max(*offset, log->total_bytes - (log->capacity - head));
    size_t at = position(log, *offset);
    *size = number_min(end - *offset, log->capacity - at);
    return log->data + at;
}

void log_ring_copy_end(const struct log_ring *log, size_t size, struct buffer *out)
{
    uint64_t offset = log->total_bytes - number_min(size, log->total_bytes);
    for (size_t run = 0; offset < log->total_bytes; offset += run) {
        const char *data = log_ring_read(log, &offset, &run);
        buffer_append(out, data, run);
    }
}
