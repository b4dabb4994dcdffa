/* The sampling of sessions. See hutch/core/samples.h. */
#pragma once

#include "hutch/core/samples.h"

struct samples {
    struct sample *items;
    size_t count;
};

/* Measures those that are due, on the thread pool. */
void samples_keep_house(struct core *core);
