/* A temporary directory, and running the session's programs so that all they write lands in it. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct workshop {
    char path[40]; /* Empty if it is not open. */
    int lock_fd;
    uint64_t deadline_us;
    struct buffer said; /* What the last program wrote. */
};

/* Makes the directory, and makes it the current one. */
int workshop_open(struct workshop *workshop, struct error *err);
void workshop_close(struct workshop *workshop);

#define auto_workshop __attribute__((cleanup(workshop_close)))

/* The first of these names, which end with NULL, that is a program on the PATH; or NULL. */
const char *workshop_find(const char *const *names);

/* The error for a session that lacks it. */
int workshop_refuse_missing(const char *program, const char *path, struct error *err);

/* Gives its exit code, once nothing of it runs. Being killed is an error. */
int workshop_run(struct workshop *workshop, const char *const *argv, struct error *err);

/* The last line of `said`. */
const char *workshop_last_words(struct workshop *workshop);
