/* What a session has used over time. One whose create request had `sampled`, which only a front can
 * add, is measured every few seconds while it runs. The samples are kept in memory, and when there
 * are too many, every other one goes. */
#pragma once

#include "hutch/core/session.h"

enum { SAMPLE_INTERVAL_MS = 5000, SAMPLES_MAX = 360 };

struct sample {
    int64_t at_ms;
    uint64_t cpu_ms;       /* Since it was made. */
    uint64_t memory_bytes; /* Without the next. */
    uint64_t cache_bytes;
    uint64_t disk_bytes;
};

/* Oldest first, and good until the loop's next turn. A running session is measured first, unless
 * that has just been done. */
const struct sample *samples_of(struct session *session, size_t *count);
