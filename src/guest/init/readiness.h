/* Checking a service's port or path. This runs in a child that has become the service's user, since
 * init itself opens no path in the session and waits for nothing there. */
#pragma once

#include "hutch/wire/init.h"

#include <time.h>

struct readiness {
    const struct service_definition *service;
    struct timespec since; /* When this run of the service began, by the clock of files' times. */
};

struct readiness readiness_begin(const struct service_definition *service);

bool readiness_holds(const struct readiness *readiness);
