/* Work that needs a temporary directory and other programs. Whether it ends, fails or is
 * interrupted, neither is left behind. */
#pragma once

#include "hutch/base/error.h"

#include <stdbool.h>

typedef int scratch_work(const char *directory, void *context, struct error *err);

/* Calls `work` in a child process, with a new directory in $TMPDIR or /var/tmp. A signal ends the
 * work at once, and the caller when all is cleared away. */
int scratch_run(scratch_work *work, void *context, struct error *err);

/* Fails, with the way to install it, unless the Debian package's program is on PATH. */
int scratch_need_program(const char *name, struct error *err);

struct scratch_program {
    const char *const *argv;
    int out_fd;
    int error_fd;
    bool skips_syncs; /* For a program that writes nothing that is kept. */
};

/* From the work: runs a program with no input, and returns its exit code. */
int scratch_call(const struct scratch_program *program, struct error *err);
