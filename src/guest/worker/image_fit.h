/* Fits out the tree in the working directory, so that a session can start on it whatever it lacks.
 */
#pragma once

#include "image_budget.h"

struct image_fit {
    /* The image's own, which may be empty. Each is replaced if it cannot be used. */
    const char *user;
    const char *workdir;
    struct buffer *warnings; /* The items of a series. */
    struct image_budget *budget;
};

int image_fit_out(struct image_fit *fit, struct error *err);

void image_fit_warn(struct buffer *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
