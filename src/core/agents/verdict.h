/* A sub-agent's result, from what its CLI said and how that ended. */
#pragma once

#include "hutch/base/error.h"
#include "transcript.h"

/* `ending` is the command's result. It is an error if the CLI never took up the task. */
int verdict_make(const struct transcript *transcript, const json_t *ending, json_t **result,
                 struct error *err);
