/* At start: makes the database agree with the kernel and the disk. */
#pragma once

#include "../state.h"

int recovery_run(struct core *core, struct error *err);
