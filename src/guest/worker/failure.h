/* File errors, as the API's codes and hints. */
#pragma once

#include "hutch/base/error.h"

#include <sys/types.h>

/* "cannot VERB PATH: strerror(-rc)", with the code that suits `rc`. Returns `rc`. */
int failure_describe(struct error *err, int rc, const char *verb, const char *path);

/* "cannot VERB PATH: it is a FIFO, not a regular file", and the like. */
int failure_wrong_type(struct error *err, enum error_code code, const char *verb, const char *path,
                       mode_t found, mode_t wanted);
