/* The help texts, made from the tables of verbs and options. */
#pragma once

#include "verbs.h"

/* The help of one verb or, given NULL, of the whole command. */
int help_print(const struct verb *verb, struct error *err);
