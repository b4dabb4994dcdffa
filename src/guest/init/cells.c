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

static int open_file(const struct cell *cell, const char *file, int flags)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "%s/%s", cell->name, file);
    return fd_open(INIT_FD_JOBS, path, flags, 0);
}

static uint64_t read_number(const struct cell *cell, const char *file, const char *key)
{
    uint64_t value = 0;
    auto_close int fd = open_file(cell, file, O_RDONLY);
    if (fd >= 0)
        (void)fd_reread_number(fd, key, &value);
    return value;
}

uint64_t cell_cpu_us(const struct cell *cell)
{
    uint64_t total = read_number(cell, "cpu.stat", "usage_usec");
    return total > cell->cpu_before_us ? total - cell->cpu_before_us : 0;
}

bool cell_is_empty(const struct cell *cell)
{
    uint64_t populated = 1;
    auto_close int fd = cell_open_events(cell);
    return fd >= 0 && fd_reread_number(fd, "populated", &populated) == 0 && !populated;
}

void cell_kill(struct cell *cell)
{
    auto_close int fd = open_file(cell, "cgroup.kill", O_WRONLY);
    (void)fd_write_all(fd, "1", 1);
    cell->killed = true;
}

int cell_open_events(const struct cell *cell)
{
    return open_file(cell, "cgroup.events", O_RDONLY);
}

/* Takes the oldest idle cell if it is empty, and otherwise sends it to the back. */
static struct cell *take_if_empty(struct cells *cells)
{
    struct cell *cell = container_of(list_shift(&cells->idle), struct cell, link);
    if (cell_is_empty(cell)) {
        cells->idle_count--;
        return cell;
    }
    list_append(&cells->idle, &cell->link);
    return NULL;
}

static void destroy(struct cell *cell)
{
    (void)unlinkat(INIT_FD_JOBS, cell->name, AT_REMOVEDIR);
    free(cell);
}

static struct cell *find_spare(struct cells *cells)
{
    for (size_t look = 0; look < LOOKS && look < cells->idle_count; look++) {
        struct cell *cell = take_if_empty(cells);
        if (cell && !cell->killed) {
            cell->cpu_before_us = read_number(cell, "cpu.stat", "usage_usec");
            return cell;
        }
        /* Some kernels kill whatever is later cloned into a cgroup that was once killed. */
        if (cell)
            destroy(cell);
    }
    return NULL;
}

int cells_take(struct cells *cells, struct cell **cell)
{
    auto_free struct cell *taken = find_spare(cells);
    if (!taken) {
        taken = memory_alloc(sizeof(*taken));
        (void)snprintf(taken->name, sizeof(taken->name), "c%" PRIu64, ++cells->made);
        if (mkdirat(INIT_FD_JOBS, taken->name, 0755) < 0)
            return -errno;
    }
    int fd = fd_open(INIT_FD_JOBS, taken->name, O_PATH, 0);
    if (fd < 0)
        destroy(take_ptr(&taken));
    else
        *cell = take_ptr(&taken);
    return fd;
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
