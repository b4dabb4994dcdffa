#include "cells.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/init.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Looking at a few cells on each call finds the empty ones faster than they can pile up. */
enum { LOOKS = 3, SPARE_CELLS = 2 };

static void close_files(struct cell *cell)
{
    fd_close(&cell->dir_fd);
    fd_close(&cell->cpu_fd);
    fd_close(&cell->events_fd);
}

static int open_files(struct cell *cell)
{
    if (cell->events_fd >= 0)
        return 0;
    close_files(cell);
    cell->dir_fd = fd_open(INIT_FD_JOBS, cell->name, O_PATH, 0);
    cell->cpu_fd = cell->dir_fd < 0 ? cell->dir_fd : fd_open(cell->dir_fd, "cpu.stat", O_RDONLY, 0);
    cell->events_fd = cell->cpu_fd < 0 ? cell->cpu_fd : cell_open_events(cell);
    return cell->events_fd < 0 ? cell->events_fd : 0;
}

static uint64_t total_cpu_us(const struct cell *cell)
{
    uint64_t total = 0;
    (void)fd_reread_number(cell->cpu_fd, "usage_usec", &total);
    return total;
}

uint64_t cell_cpu_us(const struct cell *cell)
{
    uint64_t total = total_cpu_us(cell);
    return total > cell->cpu_before_us ? total - cell->cpu_before_us : 0;
}

/* With no descriptor to spare, the cell gives up one of its own rather than let a command live. */
void cell_kill(struct cell *cell)
{
    fd_close(&cell->events_fd);
    auto_close int fd = fd_open(cell->dir_fd, "cgroup.kill", O_WRONLY, 0);
    (void)fd_write_all(fd, "1", 1);
    cell->killed = true;
}

int cell_open_events(const struct cell *cell)
{
    return fd_open(cell->dir_fd, "cgroup.events", O_RDONLY, 0);
}

/* Takes the oldest idle cell if it is empty, and otherwise sends it to the back. */
static struct cell *take_if_empty(struct cells *cells)
{
    struct cell *cell = container_of(list_shift(&cells->idle), struct cell, link);
    uint64_t populated = 1;
    if (open_files(cell) == 0 && fd_reread_number(cell->events_fd, "populated", &populated) == 0 &&
        !populated) {
        cells->idle_count--;
        return cell;
    }
    close_files(cell);
    list_append(&cells->idle, &cell->link);
    return NULL;
}

static void destroy(struct cell *cell)
{
    close_files(cell);
    (void)unlinkat(INIT_FD_JOBS, cell->name, AT_REMOVEDIR);
    free(cell);
}

static struct cell *find_spare(struct cells *cells)
{
    for (size_t look = 0; look < LOOKS && look < cells->idle_count; look++) {
        struct cell *cell = take_if_empty(cells);
        if (cell && !cell->killed)
            return cell;
        /* Some kernels kill whatever is later cloned into a cgroup that was once killed. */
        if (cell)
            destroy(cell);
    }
    return NULL;
}

int cells_take(struct cells *cells, struct cell **cell)
{
    struct cell *taken = find_spare(cells);
    if (taken) {
        taken->cpu_before_us = total_cpu_us(taken);
        *cell = taken;
        return 0;
    }
    taken = memory_alloc(sizeof(*taken));
    taken->dir_fd = taken->cpu_fd = taken->events_fd = -1;
    (void)snprintf(taken->name, sizeof(taken->name), "c%" PRIu64, ++cells->made);
    int rc = mkdirat(INIT_FD_JOBS, taken->name, 0755) < 0 ? -errno : open_files(taken);
    if (rc < 0)
        destroy(taken);
    else
        *cell = taken;
    return rc;
}

void cells_release(struct cells *cells, struct cell *cell)
{
    for (int look = 0; look < LOOKS && cells->idle_count >= SPARE_CELLS; look++) {
        struct cell *spare = take_if_empty(cells);
        if (spare)
            destroy(spare);
    }
    list_append(&cells->idle, &cell->link);
    cells->idle_count++;
}
