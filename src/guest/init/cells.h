/* A cell is the cgroup of one command, by which all that it started is counted and killed. Making
 * one costs a third as much as a whole spawn, so cells that have emptied are used again. */
#pragma once

#include "hutch/base/list.h"

#include <stddef.h>
#include <stdint.h>

struct cell {
    struct list link;
    char name[24];
    uint64_t cpu_before_us;
    bool killed;
    /* Kept open while the cell is in use or spare, and closed while it holds leftovers. */
    int dir_fd;
    int cpu_fd;
    int events_fd;
};

struct cells {
    struct list idle; /* Their commands have ended, but may have left processes behind. */
    size_t idle_count;
    uint64_t made;
};

/* Gives an empty cell. */
int cells_take(struct cells *cells, struct cell **cell);
void cells_release(struct cells *cells, struct cell *cell);

/* Since it was taken. */
uint64_t cell_cpu_us(const struct cell *cell);
void cell_kill(struct cell *cell);

/* Its cgroup.events, which has EPOLLPRI when that changes. */
int cell_open_events(const struct cell *cell);
